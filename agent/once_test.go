package agent

import (
	"bytes"
	"encoding/json"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/outvane/outvane/topics"
)

func TestOnceAsksForWorkloads(t *testing.T) {
	t.Setenv("HOST_ROOT", t.TempDir()) // with no runtime in it
	var out bytes.Buffer
	if err := Run(t.Context(), []string{"--once", "--nvml-helper", "off", "--containers", "*"}, &out, io.Discard); err != nil {
		t.Fatal(err)
	}
	var sample topics.Sample
	err := json.Unmarshal(out.Bytes(), &sample)
	if err != nil || !slices.ContainsFunc(sample.Sources, func(s topics.Source) bool {
		return s.Name == "containers" && strings.Contains(s.Error, "containerRuntime")
	}) {
		t.Errorf("got %s, %v", &out, err)
	}
}
