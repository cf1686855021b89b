package spec

import (
	"maps"
	"regexp"
	"slices"

	"github.com/muster/muster/internal/core/input"
)

// envLike fits the names that other tools have for env, such as environment, env_vars and extraEnv.
var envLike = regexp.MustCompile(`(?i)^(extra[_-]?)?(env(iron(ment)?)?[_-]?(s|vars?|variables)?|secrets)$`)

// warnOfUnsealed names each extra that may have been meant as env. Only env is sealed.
func (s *Spawn) warnOfUnsealed(in *input.Object) {
	for _, name := range slices.Sorted(maps.Keys(s.Extra)) {
		if _, isLabel := s.Labels[name]; !isLabel && envLike.MatchString(name) {
			in.Meant(name)
			in.Warn(`%q is not a field, so it is only a label, and is not sealed: the log has it in the clear. Did you mean "env"?`, name)
		}
	}
}
