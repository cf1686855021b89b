package node

import (
	"slices"
	"time"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/wire"
)

// resendAfter is the wait after a refusal that says to try again.
const resendAfter = 500 * time.Millisecond

// report is a frame that the server must get.
type report struct {
	frame wire.Frame
	// request is embedded in frame.
	request *wire.Request
	// acknowledged, if set, is called with true on a reply, or with false on a final refusal.
	acknowledged func(granted bool)
}

func (n *node) reportResult(result wire.Result, acknowledged func(granted bool)) {
	n.report(&report{&result, &result.Request, acknowledged})
}

func (n *node) reportFailure(invocationID string, failure *fault.Error) {
	n.reportResult(failed(invocationID, failure), nil)
}

func failed(invocationID string, failure *fault.Error) wire.Result {
	return wire.Result{InvocationID: invocationID, Error: failure.Error(), Failure: failure}
}

func (n *node) report(r *report) {
	n.reports = append(n.reports, r)
	n.sendReport(r)
}

func (n *node) sendReport(r *report) {
	l := n.link
	if l == nil {
		return
	}
	l.request(r.frame, r.request, func(_ *wire.Reply, refusal *wire.Refusal) {
		if refusal != nil && refusal.Code.Info().Retryable {
			n.laterOn(l, func() { n.sendReport(r) })
			return
		}
		if refusal != nil {
			n.log.Warn().Str("code", string(refusal.Code)).Str("reason", refusal.Message).Msg("report refused")
		}
		n.reports = slices.DeleteFunc(n.reports, func(other *report) bool { return other == r })
		if r.acknowledged != nil {
			r.acknowledged(refusal == nil)
		}
	})
}

// laterOn runs `call` on the loop after a pause, unless the link has ended by then: a new link resends everything
// anyway.
func (n *node) laterOn(l *link, call func()) {
	time.AfterFunc(resendAfter, func() {
		n.onLoop(func() {
			if n.link == l {
				call()
			}
		})
	})
}
