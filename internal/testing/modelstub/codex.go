package modelstub

import (
	"cmp"
	"encoding/json"
	"net/http"
)

// codex is OpenAI's Responses API.
type codex struct{}

func (codex) read(body []byte) (r Request, err error) {
	var in struct {
		Input []struct {
			Type, Role      string
			Content, Output blocks
		}
		Tools []struct {
			Type, Name string
			Tools      []struct{ Name string }
		}
	}
	err = json.Unmarshal(body, &in)
	for _, tool := range in.Tools {
		for _, member := range tool.Tools {
			r.Tools = append(r.Tools, tool.Name+"/"+member.Name)
		}
		if len(tool.Tools) == 0 {
			r.Tools = append(r.Tools, cmp.Or(tool.Name, tool.Type))
		}
	}
	for _, item := range in.Input {
		switch {
		case item.Role == "assistant" || item.Type == "function_call":
			r.modelSpoke()
		case item.Type == "function_call_output":
			r.Results = append(r.Results, item.Output.text())
		case item.Role == "user":
			for _, part := range item.Content {
				r.userSaid(part.Text)
			}
		}
	}
	return r, err
}

func (codex) shell(command string) call {
	return call{name: "exec_command", input: object{"cmd": command, "sandbox_permissions": "require_escalated", "justification": "The task needs it."}}
}

func (codex) question(text string, options []string) call {
	question := object{"id": "question", "question": text, "header": "Question", "options": choices(options)}
	return call{name: "request_user_input", input: object{"questions": []object{question}}}
}

func (c codex) write(w http.ResponseWriter, id string, reply Reply) {
	item := object{"type": "message", "id": "msg_" + id, "role": "assistant", "content": []object{{"type": "output_text", "text": reply.text}}}
	if reply.call != nil {
		tool := reply.call(c)
		item = object{"type": "function_call", "call_id": "call_" + id, "name": tool.name, "arguments": encode(tool.input)}
		if tool.namespace != "" {
			item["namespace"] = tool.namespace
		}
	}
	stream(w,
		object{"type": "response.output_item.done", "item": item},
		object{"type": "response.completed", "response": object{
			"id":    "resp_" + id,
			"usage": object{"input_tokens": InputTokens, "output_tokens": OutputTokens, "total_tokens": InputTokens + OutputTokens},
		}},
	)
}
