package rig

import (
	"crypto/rand"
	"fmt"
	mathrand "math/rand/v2"
	"net"
	"net/http"
	"slices"
	"syscall"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
)

// Server is a `muster serve` that keeps its addresses and data across restarts.
type Server struct {
	*Process
	URL     string
	NATSURL string
	Data    string
	// AdminToken is given to the server in its environment.
	AdminToken string
}

// Serve starts a server with extra flags, and waits until it is ready.
func (r *Rig) Serve(flags ...string) *Server {
	r.T.Helper()
	s := r.NewServer(flags...)
	s.Start()
	return s
}

// NewServer is Serve that leaves the starting to the caller.
func (r *Rig) NewServer(flags ...string) *Server {
	r.T.Helper()
	listen, nats := r.FreeAddress(), r.FreeAddress()
	_, port, _ := net.SplitHostPort(listen)
	s := &Server{URL: r.url(listen), NATSURL: "nats://" + nats, Data: r.Path("server-" + port), AdminToken: rand.Text()}
	s.Process = r.Command(slices.Concat([]string{"serve", "--data", s.Data, "--listen", listen, "--nats-listen", nats}, flags)...)
	s.Env = append(s.Env, "MUSTER_ADMIN_TOKEN="+s.AdminToken)
	return s
}

// Rig is the rig that the server runs in.
func (s *Server) Rig() *Rig { return s.rig }

// Start starts the server, and waits until it is ready.
func (s *Server) Start() {
	s.rig.T.Helper()
	s.Process.Start()
	s.awaitReady()
}

func (s *Server) awaitReady() {
	s.rig.T.Helper()
	s.await("become ready", s.Ready)
}

// Ready reports whether the server would take requests now.
func (s *Server) Ready() bool {
	resp, err := s.rig.http().Get(s.URL + "/readyz")
	if err != nil {
		return false
	}
	resp.Body.Close()
	return resp.StatusCode == http.StatusOK
}

func (r *Rig) http() *http.Client {
	return &http.Client{Timeout: Patience, Transport: &http.Transport{DisableKeepAlives: true, TLSClientConfig: r.trust.Clone()}}
}

// Client returns a client of this server that holds token.
func (s *Server) Client(token string) *client.Client {
	s.rig.T.Helper()
	c, err := client.New(client.Config{URLs: []string{s.URL}, Token: token, TLS: s.rig.trust, RetryFor: Patience})
	s.rig.must(err)
	s.rig.T.Cleanup(c.Close)
	return c
}

// Workspace makes a workspace.
func (s *Server) Workspace(name string) *Workspace {
	r := s.rig
	r.T.Helper()
	created, err := s.Client(s.AdminToken).CreateWorkspace(r.Context(), api.NewWorkspace{Name: name})
	r.must(err)
	w := &Workspace{Rig: r, Server: s, ID: created.WorkspaceID, Key: created.APIKey, Client: s.Client(created.APIKey)}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.workspaces = append(r.workspaces, w)
	return w
}

// FreeAddress returns a loopback address that stays free while its server is
// down. The port is below the range that the system gives to outgoing
// connections, and the UDP port of the same number is held as a claim on it
// against the rigs of other tests.
func (r *Rig) FreeAddress() string {
	r.T.Helper()
	const lowest, count = 12000, 20000
	var address string
	r.Eventually("a free port", func() bool {
		port := lowest + mathrand.IntN(count)
		address = fmt.Sprint("127.0.0.1:", port)
		claim, err := net.ListenPacket("udp", address)
		if err != nil {
			return false
		}
		r.mu.Lock()
		r.claims = append(r.claims, claim)
		r.mu.Unlock()
		return canBind(port)
	})
	return address
}

// canBind tries a TCP port on loopback, and does not listen. A process that another
// test forks holds the socket until its exec, and a listening one would keep the port.
func canBind(port int) bool {
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err != nil {
		return false
	}
	defer syscall.Close(fd)
	syscall.CloseOnExec(fd)
	return syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1) == nil &&
		syscall.Bind(fd, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: port}) == nil
}
