package node

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/node/shim"
	"github.com/muster/muster/internal/node/supervisor"
	"github.com/muster/muster/internal/secret/token"
	"github.com/muster/muster/internal/wire"
)

const identityFile = "node.json"

// identity is who the node is, kept in its data directory.
type identity struct {
	Format    int    `json:"format"`
	MachineID string `json:"machine_id"`
	// EnrolSecret makes the idempotency key of the next enrolment. It is on disk before
	// the first try, so a lost reply does not burn a single-use token.
	EnrolSecret string `json:"enrol_secret"`
	credential
}

// credential is what enrolment gives.
type credential struct {
	NodeID string `json:"node_id,omitempty"`
	Name   string `json:"name,omitempty"`
	Token  string `json:"token,omitempty"`
}

// loadIdentity reads the node's identity, or makes a new one. If the node has to enrol, the credential is left
// empty.
func (d *dialer) loadIdentity() error {
	cfg, id := d.cfg, &d.id
	var err error
	*id, err = shim.ReadFile[identity](d.folder.Path(identityFile))
	if _, tooNew := errors.AsType[*shim.FormatError](err); tooNew || errors.Is(err, fs.ErrPermission) {
		return err
	}
	if len(id.MachineID) < len(rand.Text()) { // The marks of launches are made from it, so it must be unguessable.
		if !errors.Is(err, fs.ErrNotExist) {
			cfg.Log.Warn().Err(err).Str("file", d.folder.Path(identityFile)).Msg("the node's identity is damaged, so it starts as a new installation")
		}
		*id = identity{Format: shim.Format, MachineID: rand.Text(), EnrolSecret: rand.Text()}
	}
	if err := d.saveIdentity(); err != nil {
		return err
	}
	kind, workspace := token.Parse(cfg.Token)
	_, enrolledIn := token.Parse(id.Token)
	d.formerOwner = supervisor.Owner{Workspace: enrolledIn, NodeID: id.NodeID, NodeName: id.Name}
	switch {
	case kind == events.TokenNode:
		id.credential = credential{Name: cfg.Name, Token: cfg.Token}
	case id.Token == "" && !canEnrol(cfg.Token):
		return fault.New(fault.Unauthorized, "the node has not enrolled: set MUSTER_TOKEN to a workspace key (rk_…) or to a token from `muster node enrol` (et_…)")
	case canEnrol(cfg.Token) && workspace != "" && workspace != enrolledIn:
		id.credential = credential{}
	case kind != events.TokenEnrolment && cfg.Name != "" && id.Name != "" && cfg.Name != id.Name:
		return invalid("the data directory %s belongs to the node %q: give %q a directory of its own", cfg.DataDir, id.Name, cfg.Name)
	}
	return nil
}

func (d *dialer) saveIdentity() error { return d.folder.Keep(identityFile, wire.JSON(d.id)) }

// workspace returns the part of a token that names the workspace which the node is about to serve.
func (d *dialer) workspace() string {
	_, route := token.Parse(cmp.Or(d.id.Token, d.cfg.Token))
	return route
}

func canEnrol(given string) bool {
	kind, _ := token.Parse(given)
	return kind == events.TokenWorkspace || kind == events.TokenEnrolment
}

// enrol trades the token that the node was given for a credential of its own.
func (d *dialer) enrol(ctx context.Context, url string) error {
	name := cmp.Or(d.cfg.Name, d.id.Name)
	if kind, _ := token.Parse(d.cfg.Token); name == "" && kind != events.TokenEnrolment {
		name, _ = os.Hostname() // If there is none, the server asks for a name.
	}
	body := wire.JSON(api.NewNode{Name: name, MachineID: d.id.MachineID, Version: d.cfg.Version})
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, url+"/v1/nodes", bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.Header = bearer(d.cfg.Token)
	req.Header.Set("Content-Type", "application/json")
	// A key is bound to its input, so another token or name gets another key.
	req.Header.Set("Idempotency-Key", token.Hash(d.id.EnrolSecret+d.cfg.Token+name))
	resp, err := d.client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode >= http.StatusMultipleChoices {
		err := fmt.Errorf("enrolling at %s: %w", url, refusal(resp))
		if resp.StatusCode >= http.StatusInternalServerError || resp.StatusCode == http.StatusTooManyRequests ||
			resp.StatusCode == http.StatusRequestTimeout || errors.Is(err, fault.NodeNameConflict) {
			return err
		}
		return fatal{err}
	}
	raw, err := io.ReadAll(io.LimitReader(resp.Body, wire.MaxFrameBytes))
	if err != nil {
		return err
	}
	var reply api.Envelope[api.Node]
	if json.Unmarshal(raw, &reply) != nil || reply.Data.Token == "" {
		return fatal{fmt.Errorf("enrolling at %s: the answer has no node token: is it a muster server?", url)}
	}
	d.id.credential = credential{NodeID: reply.Data.ID, Name: reply.Data.Name, Token: reply.Data.Token}
	d.id.EnrolSecret = rand.Text()
	if err := d.saveIdentity(); err != nil {
		return fatal{err}
	}
	d.cfg.Log.Info().Str("node", d.id.Name).Str("node_id", d.id.NodeID).Msg("enrolled")
	if name != "" && name != d.id.Name {
		d.cfg.Log.Warn().Str("asked", name).Str("node", d.id.Name).Msg("the enrolment token decides the node's name")
	}
	return nil
}

func bearer(secret string) http.Header { return http.Header{"Authorization": {"Bearer " + secret}} }

// refusal returns the error in a response. If the body is not muster's, as from a proxy, it reports the HTTP
// status.
func refusal(resp *http.Response) error {
	var reply api.Envelope[struct{}]
	if json.NewDecoder(io.LimitReader(resp.Body, wire.MaxFrameBytes)).Decode(&reply) == nil && reply.Error != nil {
		return reply.Error
	}
	if resp.StatusCode == http.StatusUnauthorized {
		return fault.New(fault.Unauthorized, "HTTP %s", resp.Status)
	}
	if to := resp.Header.Get("Location"); to != "" {
		return fmt.Errorf("HTTP %s to %s: give the node that address", resp.Status, to)
	}
	return fmt.Errorf("HTTP %s", resp.Status)
}
