package schemas

import _ "embed" // for the document

// OpenAPI is the OpenAPI 3.1 document of the HTTP API, as JSON. A server also serves it at /openapi.json.
//
//go:embed openapi.json
var OpenAPI string
