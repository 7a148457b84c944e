package settings

import (
	"cmp"
	"io"
	"slices"

	"github.com/outvane/outvane/internal/config"
)

// Local is the device's own configuration: its flags, its environment variables and its file. It never changes.
type Local struct {
	args []string
	file []byte
	// atStart has the values of the keys that need a restart.
	atStart     *config.Set
	needRestart []string
	own         *Settings
}

// Read reads and checks the local settings. It returns [config.ErrDone] after printing the help or the version.
func Read(args []string, stdout, stderr io.Writer) (*Local, error) {
	c, s := declare()
	if err := s.LoadArgs(args, stdout); err != nil {
		return nil, err
	}
	file, err := s.ReadFile()
	if err != nil {
		return nil, err
	}
	if err := config.LoadFile(s, &c.sections, file); err != nil {
		return nil, err
	}
	s.WarnOfIgnored(c.Log.Logger(stderr))
	if err := c.check(); err != nil {
		return nil, err
	}
	c.noteSources(s, file)
	return &Local{args: args, file: file, atStart: s, own: c}, nil
}

// Reload reads the file again. The keys that need a restart keep their values.
func (l *Local) Reload() (*Local, error) {
	fresh, err := Read(l.args, io.Discard, io.Discard)
	if err != nil {
		return nil, err
	}
	next := &Local{args: l.args, file: fresh.file, atStart: l.atStart}
	for _, key := range Keys() {
		if key.Apply == Restart && fresh.own.values[key.Name()].text != l.own.values[key.Name()].text {
			next.needRestart = append(next.needRestart, key.Name())
		}
	}
	if len(next.needRestart) > 0 {
		if _, err := fresh.own.ForStart(); err != nil { // better now than at the next boot
			return nil, err
		}
	}
	if next.own, err = next.merge(nil); err != nil {
		return nil, err
	}
	return next, cmp.Or(next.own.checkPlaintext(), fresh.own.checkPlaintext())
}

// Own returns the settings with no EdgeConfig.
func (l *Local) Own() *Settings { return l.own }

// NeedRestart returns the keys that have changed in the file, and keep their old values.
func (l *Local) NeedRestart() []string { return l.needRestart }

// With returns the settings under some EdgeConfigs, or why the device does not take them.
func (l *Local) With(configs []EdgeConfig) (*Settings, error) {
	if len(configs) == 0 {
		return l.own, nil
	}
	var layers []layer
	for _, edge := range slices.SortedFunc(slices.Values(configs), ByPrecedence) {
		layer, err := l.parse(edge)
		if err != nil {
			return nil, err
		}
		layers = append(layers, layer)
	}
	c, err := l.merge(layers)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(l.own.checkValues(c), c.checkPlaintext()); err != nil {
		return nil, err
	}
	return c, nil
}

// merge takes the layers with the highest precedence first. For a setting that has a flag the first
// value to be set wins, and in a section the last, so sections are applied in reverse.
func (l *Local) merge(layers []layer) (*Settings, error) {
	c, s := declare()
	err := s.LoadArgs(l.args, io.Discard)
	for _, layer := range layers {
		err = cmp.Or(err, layer.setFlags(c, s))
	}
	for _, key := range Keys() {
		if key.Apply == Restart {
			err = cmp.Or(err, s.Copy(key.Flag, l.atStart))
		}
	}
	err = cmp.Or(err, config.LoadFile(s, &c.sections, l.file))
	for _, layer := range slices.Backward(layers) {
		err = cmp.Or(err, layer.setSections(c))
	}
	if err = cmp.Or(err, c.check()); err != nil {
		return nil, err
	}
	c.noteSources(s, l.file)
	return c, nil
}
