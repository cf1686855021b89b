package screen

import (
	"encoding/base64"
	"strings"
)

// statusOSC is the Program Status Protocol: ESC ] 7501 ; key=value : key=value ST.
const statusOSC = 7501

// maxStatusBytes is well above the protocol's own limit for a report.
const maxStatusBytes = 32 << 10

// The values of Status.State.
const (
	StatusIdle    = "idle"
	StatusWorking = "working"
	StatusBlocked = "blocked"
	StatusDone    = "done"
	StatusError   = "error"
	// StatusClear withdraws a record, and those below it.
	StatusClear = "clear"
	// StatusAsked is no state: the program asked whether its terminal takes reports, and was told yes.
	StatusAsked = "?"
)

// Status is a program's word on what it is doing.
type Status struct {
	State string
	// ID is a path such as "build/test" for a part of the program, and empty for the whole.
	ID string
	// Kind is what a blocked program needs: permission, question or auth.
	Kind    string
	Message string
}

func (s *Screen) handleStatus(data []byte) bool {
	_, body, _ := strings.Cut(string(data[:min(len(data), maxStatusBytes)]), ";")
	status := parseStatus(body)
	if status.State == StatusAsked {
		s.reply("\x1b]7501;?\x1b\\")
	}
	if status.State != "" {
		s.onStatus(status)
	}
	return true
}

// parseStatus keeps the state of a report whose message is damaged: a program that is blocked must not be typed to.
func parseStatus(body string) (status Status) {
	if body == StatusAsked {
		return Status{State: StatusAsked}
	}
	for pair := range strings.SplitSeq(body, ":") {
		key, value, _ := strings.Cut(pair, "=")
		switch value = strings.TrimSpace(value); strings.TrimSpace(key) {
		case "state":
			status.State = value
		case "id":
			status.ID = value
		case "kind":
			status.Kind = value
		case "msg":
			message, _ := base64.RawStdEncoding.DecodeString(strings.TrimRight(value, "="))
			status.Message = Printable(string(message))
		}
	}
	switch status.State {
	case StatusIdle, StatusWorking, StatusBlocked, StatusDone, StatusError, StatusClear:
		return status
	}
	return Status{}
}
