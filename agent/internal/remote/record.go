package remote

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/outvane/outvane/topics"
)

const (
	// File is in the data directory. It is separate from the buffer, since its settings are needed to open the buffer.
	File = "edgeconfigs.json"
	// NewFile takes its place once it is synced.
	NewFile = File + ".new"

	// format changes when an older agent would misread the file, or lose a part of it by writing it again.
	format = 1

	// maxStrikes is how many trials must fail for a change to be given up. One can fail by chance.
	maxStrikes  = 2
	maxFailures = 64
)

// Disk is one directory. A power cut loses what is not synced, and "." is the directory itself.
type Disk interface {
	ReadFile(name string) ([]byte, error)
	WriteFile(name string, content []byte) error
	Sync(name string) error
	Rename(from, to string) error
}

// record is all that outlives the process. A change on trial is never in Kept, so a new process always starts without it.
type record struct {
	Format int     `json:"format"`
	Kept   configs `json:"kept,omitempty"`
	// Failures are oldest first.
	Failures []failure `json:"failures,omitempty"`

	// refusal is set if the file is a newer release's, which must not be written over.
	refusal error
}

// failure counts the failed trials of one change.
type failure struct {
	ID         topics.Digest `json:"id"`
	UID        string        `json:"uid"`
	Generation int64         `json:"generation,omitempty"`
	Strikes    int           `json:"strikes"`
	Message    string        `json:"message"`
}

func (f failure) final() bool { return f.Strikes >= maxStrikes }

// failure returns the zero value if the change has not failed.
func (r record) failure(id topics.Digest) failure {
	if i := slices.IndexFunc(r.Failures, func(f failure) bool { return f.ID == id }); i >= 0 {
		return r.Failures[i]
	}
	return failure{}
}

func (r record) withoutFailure(id topics.Digest) record {
	r.Failures = slices.DeleteFunc(slices.Clone(r.Failures), func(f failure) bool { return f.ID == id })
	return r
}

func (r record) withStrikes(c change, strikes int, message string) record {
	f := failure{c.id, c.uid, c.generation, r.failure(c.id).Strikes + strikes, message}
	r = r.withoutFailure(c.id)
	r.Failures = append(r.Failures[max(0, len(r.Failures)+1-maxFailures):], f)
	return r
}

func readRecord(disk Disk) (r record, err error) {
	text, err := disk.ReadFile(File)
	if errors.Is(err, fs.ErrNotExist) {
		return r, nil
	} else if err == nil {
		err = json.Unmarshal(text, &r) // it goes on past a field of another type
	}
	if r.Format > format {
		err = fmt.Errorf("%s has the format %d, and this release reads up to %d: upgrade the agent, or delete the file and restart it", File, r.Format, format)
		return record{refusal: err}, err
	} else if err != nil {
		return record{}, err
	}
	return r, nil
}

// write leaves the old record or the new one, whenever the power fails.
func (r record) write(disk Disk) error {
	if r.refusal != nil {
		return r.refusal
	}
	r.Format = format
	text, err := json.Marshal(r)
	if err == nil {
		err = disk.WriteFile(NewFile, text)
	}
	if err == nil {
		err = disk.Sync(NewFile)
	}
	if err == nil {
		err = disk.Rename(NewFile, File)
	}
	if err == nil {
		err = disk.Sync(".")
	}
	return err
}
