package names

import (
	"regexp"
	"strings"
	"sync"
	"unicode"

	"github.com/muster/muster/fault"
)

// word is safe as a file's name, as a part of a branch's name and as an argument.
var word = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\pL\pN_]([\pL\pM\pN._-]*[\pL\pM\pN_-])?$`) })

const wordRule = "letters, digits, dots, dashes and underscores, with no dash or dot at the start and no dot at the end"

// Repo cleans the name that a node's operator gives a repository.
func Repo(field, name string) (string, *fault.Error) {
	name, err := Clean(field, name)
	if err == nil && !word().MatchString(name) {
		return "", fault.New(fault.InvalidRequest, "%s %q must be %s", field, name, wordRule)
	}
	return name, err
}

// Worktree cleans a worktree's name, which is also its branch's. Such a name
// cannot leave its folder, act as an option, or mean anything else to git.
func Worktree(field, name string) (string, *fault.Error) {
	name, err := Clean(field, name)
	if err != nil {
		return "", err
	}
	for part := range strings.SplitSeq(name, "/") {
		if !word().MatchString(part) {
			return "", fault.New(fault.InvalidRequest, "%s %q must be %s; slashes may join such parts", field, name, wordRule)
		}
		if strings.Contains(part, "..") || strings.HasSuffix(part, ".lock") || name == "HEAD" {
			return "", fault.New(fault.InvalidRequest, "%s %q is not a name that git allows for a branch", field, name)
		}
	}
	return name, nil
}

// Revision cleans a branch, tag or commit, which git is left to resolve. It may be empty.
func Revision(field, revision string) (string, *fault.Error) {
	const maxBytes = 256
	revision = Normal(revision)
	if len(revision) > maxBytes || strings.HasPrefix(revision, "-") || strings.ContainsFunc(revision, unicode.IsSpace) || strings.ContainsFunc(revision, isControl) {
		return "", fault.New(fault.InvalidRequest, "%s %.*q must be a branch, tag or commit of at most %d bytes, with no space and no dash at the start", field, maxBytes, revision, maxBytes)
	}
	return revision, nil
}
