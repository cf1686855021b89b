package jobrow

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/muster/muster/api"
	"github.com/muster/muster/internal/text/clip"
	"github.com/muster/muster/internal/wire"
)

// maxNeedsBytes bounds the results in one file of needs. Escaped at six bytes
// for one, they still fit in a node's frame together with the largest task.
const maxNeedsBytes = 384 << 10

// NeedsFile returns what an attempt of a job finds in $MUSTER_NEEDS, or nil if the job has no needs.
// If the results are too long together, the longest are cut to an equal share.
func NeedsFile(rows State, jobID string) json.RawMessage {
	j := rows.Job(jobID)
	if j == nil || len(j.Needs) == 0 {
		return nil
	}
	results := map[string]*api.NeedResult{}
	var byLength []*api.NeedResult
	for _, need := range j.Needs {
		needed := rows.Job(need.JobID)
		r := &api.NeedResult{JobID: needed.JobID, Status: needed.Status}
		if end := needed.End; end != nil {
			if r.Result, r.ResultCut = end.Result, end.ResultCut; end.Failure != nil {
				r.Error = clip.Head(end.Failure.Error(), 256)
			}
		}
		results[need.Name], byLength = r, append(byLength, r)
	}
	slices.SortStableFunc(byLength, func(a, b *api.NeedResult) int { return cmp.Compare(len(a.Result), len(b.Result)) })
	room := maxNeedsBytes
	for i, r := range byLength {
		if share := room / (len(byLength) - i); len(r.Result) > share {
			r.Result, r.ResultCut = clip.Head(r.Result, share), true
		}
		room -= len(r.Result)
	}
	return wire.JSON(results)
}
