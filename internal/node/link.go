package node

import (
	"context"
	"errors"
	"strconv"

	"github.com/coder/websocket"
	"github.com/rs/zerolog"

	"github.com/muster/muster/internal/wire"
)

// sendQueue holds a report for each of ten thousand agents.
const sendQueue = 1 << 14

// link is one connection to a server. send and close are safe from any
// goroutine and never block. The rest belongs to the node's loop.
type link struct {
	url string
	// workspace is the part of the node's token that names its workspace.
	workspace string
	// ctx ends with the link, and its cause says why.
	ctx   context.Context
	close context.CancelCauseFunc
	// frames is closed after the last frame.
	frames chan wire.Frame
	queue  chan []byte

	// registration is the Register last sent.
	registration wire.Register
	// features lists what the server said that it understands, in its answer to the registration.
	features []string
	// early holds the frames that arrived before the answer to the registration.
	early []wire.Frame

	lastID int
	// awaited has what to do with the answer to each open request.
	awaited map[string]answerFunc
	// unanswered says that no frame has come since the last heartbeat.
	unanswered bool
	// attempts are the spawns that wait for their grant, by invocation.
	attempts map[string]*attempt
	// viewers holds the terminal viewers to detach when the link ends. Each maps to the function that cancels
	// that.
	viewers map[string]func() bool
}

// answerFunc gets either a reply or a refusal.
type answerFunc func(*wire.Reply, *wire.Refusal)

func newLink(ctx context.Context, conn *websocket.Conn, url string, log zerolog.Logger) *link {
	l := &link{
		url: url, frames: make(chan wire.Frame), queue: make(chan []byte, sendQueue),
		awaited: map[string]answerFunc{}, attempts: map[string]*attempt{}, viewers: map[string]func() bool{},
	}
	l.ctx, l.close = context.WithCancelCause(ctx)
	conn.SetReadLimit(wire.MaxFrameBytes)
	go l.read(conn, log)
	go l.write(conn)
	return l
}

func (l *link) read(conn *websocket.Conn, log zerolog.Logger) {
	defer close(l.frames)
	defer conn.CloseNow()
	for {
		_, data, err := conn.Read(l.ctx)
		if err != nil {
			l.close(err)
			return
		}
		frame, bad := wire.Decode(data)
		if bad != nil { // A later server may know more frames.
			log.Debug().Err(bad).Msg("frame ignored")
			continue
		}
		select {
		case l.frames <- frame:
		case <-l.ctx.Done():
			return
		}
	}
}

func (l *link) write(conn *websocket.Conn) {
	for {
		select {
		case data := <-l.queue:
			if err := conn.Write(l.ctx, websocket.MessageText, data); err != nil {
				l.close(err)
			}
		case <-l.ctx.Done():
			return
		}
	}
}

func (l *link) send(frame wire.Frame) {
	select {
	case l.queue <- wire.Encode(frame):
	default:
		l.close(errors.New("the server is not reading"))
	}
}

// request gives a frame a new id and sends it. `embedded` is the Request inside that frame. `answer` is called
// with the server's answer, and may be nil.
func (l *link) request(frame wire.Frame, embedded *wire.Request, answer answerFunc) {
	l.lastID++
	embedded.ID = strconv.Itoa(l.lastID)
	if answer != nil {
		l.awaited[embedded.ID] = answer
	}
	l.send(frame)
}
