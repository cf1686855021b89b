package rig

import (
	"net"
	"sync"
	"sync/atomic"
)

// Proxy passes TCP connections to one loopback address, and can fail as a network does.
type Proxy struct {
	// Addr is the host:port to dial in the target's place, and URL the same for HTTP.
	Addr, URL string

	mu    sync.Mutex
	cut   bool
	pipes []*pipe
}

type pipe struct {
	near, far net.Conn
	frozen    atomic.Bool
}

// Proxy starts a proxy to a host:port of this rig's.
func (r *Rig) Proxy(target string) *Proxy {
	r.T.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	r.must(err)
	p := &Proxy{Addr: listener.Addr().String(), URL: "http://" + listener.Addr().String()}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.atEnd = append(r.atEnd, func() {
		listener.Close()
		p.Cut()
	})
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			p.connect(near, target)
		}
	}()
	return p
}

func (p *Proxy) connect(near net.Conn, target string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.cut {
		near.Close()
		return
	}
	far, err := net.Dial("tcp", target)
	if err != nil {
		near.Close()
		return
	}
	c := &pipe{near: near, far: far}
	p.pipes = append(p.pipes, c)
	go c.carry(near, far)
	go c.carry(far, near)
}

func (c *pipe) carry(from, to net.Conn) {
	buffer := make([]byte, 32<<10)
	for n, err := from.Read(buffer); err == nil; n, err = from.Read(buffer) {
		if !c.frozen.Load() {
			_, _ = to.Write(buffer[:n]) // the other direction sees the same failure
		}
	}
	if !c.frozen.Load() {
		to.Close()
	}
}

// Freeze makes the open connections half dead: they take writes and deliver
// nothing, not even a close. New connections work.
func (p *Proxy) Freeze() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, c := range p.pipes {
		c.frozen.Store(true)
	}
}

// Blackhole is Freeze that also closes every new connection, until Heal.
func (p *Proxy) Blackhole() {
	p.mu.Lock()
	p.cut = true
	p.mu.Unlock()
	p.Freeze()
}

// Cut closes the open connections, and every new one until Heal.
func (p *Proxy) Cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, c := range p.pipes {
		c.near.Close()
		c.far.Close()
	}
	p.cut, p.pipes = true, nil
}

// Heal lets new connections through again.
func (p *Proxy) Heal() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cut = false
}

// NodeVia is Node for one that reaches the server through another URL, such as a proxy's.
func (w *Workspace) NodeVia(url, name string, flags ...string) *Node {
	w.T.Helper()
	n := w.NewNode(name, flags...)
	n.Env = append(n.Env, "MUSTER_URL="+url)
	n.Start()
	w.AwaitReady(n)
	return n
}
