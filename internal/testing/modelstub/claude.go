package modelstub

import (
	"encoding/json"
	"net/http"
)

// claude is Anthropic's Messages API.
type claude struct{}

func (claude) read(body []byte) (r Request, err error) {
	var in struct {
		Messages []struct {
			Role    string
			Content blocks
		}
		Tools []struct{ Name string }
	}
	err = json.Unmarshal(body, &in)
	for _, tool := range in.Tools {
		r.Tools = append(r.Tools, tool.Name)
	}
	for _, message := range in.Messages {
		for _, part := range message.Content {
			switch {
			case message.Role == "assistant":
				r.modelSpoke()
			case part.Type == "tool_result":
				r.Results = append(r.Results, part.Content.text())
			case message.Role == "user":
				r.userSaid(part.Text)
			}
		}
	}
	return r, err
}

func (claude) shell(command string) call {
	return call{name: "Bash", input: object{"command": command}}
}

func (claude) question(text string, options []string) call {
	question := object{"question": text, "header": "Question", "multiSelect": false, "options": choices(options)}
	return call{name: "AskUserQuestion", input: object{"questions": []object{question}}}
}

func (c claude) write(w http.ResponseWriter, id string, reply Reply) {
	start, delta, stop := object{"type": "text", "text": ""}, object{"type": "text_delta", "text": reply.text}, "end_turn"
	if reply.call != nil {
		tool := reply.call(c)
		start = object{"type": "tool_use", "id": "toolu_" + id, "name": tool.name, "input": object{}}
		delta, stop = object{"type": "input_json_delta", "partial_json": encode(tool.input)}, "tool_use"
	}
	stream(w,
		object{"type": "message_start", "message": object{
			"id": "msg_" + id, "type": "message", "role": "assistant", "model": "claude-sonnet-4-5", "content": []object{},
			"usage": object{"input_tokens": InputTokens, "output_tokens": 0},
		}},
		object{"type": "content_block_start", "index": 0, "content_block": start},
		object{"type": "content_block_delta", "index": 0, "delta": delta},
		object{"type": "content_block_stop", "index": 0},
		object{"type": "message_delta", "delta": object{"stop_reason": stop}, "usage": object{"output_tokens": OutputTokens}},
		object{"type": "message_stop"},
	)
}
