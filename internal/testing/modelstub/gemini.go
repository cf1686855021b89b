package modelstub

import (
	"encoding/json"
	"net/http"
)

// gemini is Google's streamGenerateContent API.
type gemini struct{}

func (gemini) read(body []byte) (r Request, err error) {
	var in struct {
		Contents []struct {
			Role  string
			Parts []struct {
				Text             string
				FunctionResponse *struct {
					Response struct{ Output, Error string }
				}
			}
		}
		Tools []struct{ FunctionDeclarations []struct{ Name string } }
	}
	err = json.Unmarshal(body, &in)
	for _, group := range in.Tools {
		for _, tool := range group.FunctionDeclarations {
			r.Tools = append(r.Tools, tool.Name)
		}
	}
	for _, message := range in.Contents {
		for _, part := range message.Parts {
			switch {
			case message.Role == "model":
				r.modelSpoke()
			case part.FunctionResponse != nil:
				r.Results = append(r.Results, part.FunctionResponse.Response.Output+part.FunctionResponse.Response.Error)
			default:
				r.userSaid(part.Text)
			}
		}
	}
	return r, err
}

func (gemini) shell(command string) call {
	return call{name: "run_shell_command", input: object{"command": command}}
}

func (gemini) question(text string, options []string) call {
	question := object{"type": "choice", "question": text, "header": "Question", "options": choices(options)}
	return call{name: "ask_user", input: object{"questions": []object{question}}}
}

func (g gemini) write(w http.ResponseWriter, _ string, reply Reply) {
	part := object{"text": reply.text}
	if reply.call != nil {
		tool := reply.call(g)
		part = object{"functionCall": object{"name": tool.name, "args": tool.input}}
	}
	stream(w, object{
		"candidates":    []object{{"content": object{"role": "model", "parts": []object{part}}, "finishReason": "STOP"}},
		"usageMetadata": object{"promptTokenCount": InputTokens, "candidatesTokenCount": OutputTokens, "totalTokenCount": InputTokens + OutputTokens},
	})
}
