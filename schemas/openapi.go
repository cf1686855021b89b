package schemas

import "github.com/muster/muster"

// OpenAPI is the OpenAPI 3.1 document of the HTTP API, as JSON. A server also serves it at /openapi.json.
var OpenAPI = muster.OpenAPI
