// Package muster is the root of a control plane for fleets of AI coding agents. Programs use it through the
// packages client, api, events, fault and schemas.
package muster

import _ "embed" // for the document

// OpenAPI is the same document as schemas.OpenAPI. The server takes it from here, because importing schemas links a
// validator, which compiles its metaschemas each time that a program starts.
//
//go:embed schemas/openapi.json
var OpenAPI string
