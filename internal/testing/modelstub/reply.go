package modelstub

import (
	"regexp"
	"strconv"
	"strings"
)

// Reply is what the model does with a request.
type Reply struct {
	text string
	// call is nil for a reply that ends the turn.
	call   func(dialect) call
	status int
	hang   bool
}

type call struct {
	// namespace is for Codex, which groups the tools of an MCP server.
	namespace, name string
	input           object
}

// Text ends the turn with a message.
func Text(text string) Reply { return Reply{text: text} }

// Shell asks to run a command. Codex always asks the user first, and the others do unless the command only reads.
func Shell(command string) Reply {
	return Reply{call: func(d dialect) call { return d.shell(command) }}
}

// Ask puts a question with two or more options to the user. Codex allows that only in its plan mode.
func Ask(question string, options ...string) Reply {
	return Reply{call: func(d dialect) call { return d.question(question, options) }}
}

// Call calls a tool by a name from [Request.Tools].
func Call(tool string, input map[string]any) Reply {
	return Reply{call: func(dialect) call {
		if namespace, name, grouped := strings.Cut(tool, "/"); grouped {
			return call{namespace: namespace, name: name, input: input}
		}
		return call{name: tool, input: input}
	}}
}

// Fail answers with an HTTP error, such as 401.
func Fail(status int) Reply { return Reply{status: status} }

// Hang gives no answer, so the agent works until it is interrupted.
func Hang() Reply { return Reply{hang: true} }

var order = regexp.MustCompile(`\b(say|run|ask|fail|hang): *(.*)`)

// Obey does what the first order in the user's new message says. An order runs to the end of its line.
//
//	say: TEXT       reply with TEXT
//	run: COMMAND    call the shell tool, and then reply "The tool said: " and its output
//	ask: QUESTION   ask, with the options Red and Blue, and then reply in the same way
//	fail: 401       answer with that status
//	hang:           never answer
//
// To a message with no order it replies "You said: " and the message.
func Obey(r Request) Reply {
	if len(r.Said) == 0 {
		return Text("The tool said: " + strings.Join(r.Results, "\n"))
	}
	found := order.FindStringSubmatch(r.Prompt())
	if found == nil {
		return Text("You said: " + r.Prompt())
	}
	switch verb, rest := found[1], strings.TrimSpace(found[2]); verb {
	case "run":
		return Shell(rest)
	case "ask":
		return Ask(rest, "Red", "Blue")
	case "hang":
		return Hang()
	case "fail":
		if status, err := strconv.Atoi(rest); err == nil {
			return Fail(status)
		}
		return Text("That is no status: " + rest)
	default:
		return Text(rest)
	}
}

// choices is a question's options as all three programs take them.
func choices(options []string) (list []object) {
	for _, option := range options {
		list = append(list, object{"label": option, "description": "Choose " + option})
	}
	return list
}
