package config

import (
	"strconv"

	"github.com/rs/zerolog"
)

// ActionVar declares something to do once instead of running. Only its flag
// sets it, since a variable or a key would act again at every start.
func (s *Set) ActionVar(target *bool, name, usage string) {
	s.BoolVar(target, name, false, usage)
	s.actions[name] = true
}

// ignore records a variable or a key that asks for an action. It is not an error,
// since an error would stop the agent from starting on a device that nobody can reach.
func (s *Set) ignore(setting, value string) {
	if on, err := strconv.ParseBool(value); on || err != nil {
		s.ignored = append(s.ignored, setting)
	}
}

// WarnOfIgnored logs each variable and key that asked for an action.
func (s *Set) WarnOfIgnored(log zerolog.Logger) {
	for _, setting := range s.ignored {
		log.Warn().Str("setting", setting).Msg("this setting is ignored, since only a flag can ask for a one-off action: remove it")
	}
}

// IsAction reports whether [Set.ActionVar] has declared the named flag.
func (s *Set) IsAction(name string) bool { return s.actions[name] }
