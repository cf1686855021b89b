package shim

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"time"
)

// answerTimeout keeps a frozen daemon from holding the shim up.
const answerTimeout = 5 * time.Second

func (s *shim) serve(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil { // Out of descriptors.
			time.Sleep(time.Second)
			continue
		}
		go s.answer(conn)
	}
}

func (s *shim) answer(conn net.Conn) {
	defer conn.Close()
	var req request
	if json.NewDecoder(conn).Decode(&req) != nil {
		return
	}
	ctx, hangUp := context.WithCancel(context.Background())
	hungUp := ctx.Done()
	go func() {
		_, _ = io.Copy(io.Discard, conn)
		hangUp()
	}()
	done := false
	switch {
	case req.Steer != nil:
		s.steer(ctx, *req.Steer, func(outcome Outcome) { send(conn, State{Format: Format, Outcome: &outcome}) })
	case req.Follow:
		s.follow(conn, hungUp)
	case req.Stop != nil:
		s.stops <- *req.Stop
		done = true
	case req.Deliver != nil:
		req.Deliver.Seq = s.numbers.of(*req.Deliver)
		done = s.deliver(ctx, *req.Deliver)
	case req.AwaitOutput != nil:
		done = s.awaitOutput(*req.AwaitOutput, hungUp)
	}
	if done {
		s.mu.Lock()
		state := s.state
		s.mu.Unlock()
		send(conn, state)
	}
}

func send(conn net.Conn, state State) bool {
	_ = conn.SetWriteDeadline(time.Now().Add(answerTimeout))
	_, err := conn.Write(encode(state))
	return err == nil
}

func (s *shim) follow(conn net.Conn, hungUp <-chan struct{}) {
	s.mu.Lock()
	if !s.final {
		s.followers.Add(1)
		defer s.followers.Done()
	}
	for {
		state, final, changed := s.state, s.final, s.changed
		s.mu.Unlock()
		if !send(conn, state) || final {
			return
		}
		select {
		case <-changed:
		case <-hungUp:
			return
		}
		s.mu.Lock()
	}
}

func (s *shim) awaitOutput(offset int64, hungUp <-chan struct{}) bool {
	s.mendFiles() // The reader has found nothing at offset, perhaps because the log was cut.
	for {
		s.mu.Lock()
		past, grown := s.log != nil && s.log.Written() > offset, s.grown
		s.mu.Unlock()
		if past {
			return true
		}
		select {
		case <-grown:
		case <-hungUp:
			return false
		}
	}
}
