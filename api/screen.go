package api

// Limits on the use of a terminal.
const (
	// MaxCols and MaxRows bound a terminal's size. A larger one is cut to them.
	MaxCols = 500
	MaxRows = 200
	// MaxKeys bounds one Press.
	MaxKeys = 256
)

// Screen is what an agent's terminal shows now.
type Screen struct {
	AgentID string `json:"agent_id"`
	Cols    int    `json:"cols"`
	Rows    int    `json:"rows"`
	// Text has a line for each row, without trailing blanks or control characters.
	Text string `json:"text"`
	// Cursor is absent while it is hidden.
	Cursor *Cell `json:"cursor,omitempty"`
	// Lines has the runs of each row, if styled was asked for.
	Lines [][]Run `json:"lines,omitempty"`
}

// Cell is a place on a screen, counted from 0 at the top left.
type Cell struct {
	Row int `json:"row"`
	Col int `json:"col"`
}

// Run is neighbouring cells of one style.
type Run struct {
	Text string `json:"text"`
	// FG and BG are written as "#rrggbb". They are absent for the terminal's own colours.
	FG        string `json:"fg,omitempty"`
	BG        string `json:"bg,omitempty"`
	Bold      bool   `json:"bold,omitempty"`
	Faint     bool   `json:"faint,omitempty"`
	Italic    bool   `json:"italic,omitempty"`
	Underline bool   `json:"underline,omitempty"`
	Reverse   bool   `json:"reverse,omitempty"`
}

// Press is the body of POST /v1/agents/{agent}/press.
type Press struct {
	// Keys are single characters, or names such as "enter", "esc", "down" and "ctrl+c".
	Keys []string `json:"keys"`
}

// Size is that of a terminal. A viewer sends it as a text message on GET /v1/agents/{agent}/attach.
type Size struct {
	Cols int `json:"cols"`
	Rows int `json:"rows"`
}
