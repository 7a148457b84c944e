package tunnel

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/outvane/outvane/internal/dev/sandbox/cluster"
)

func TestABridgeThatIsInNoPod(t *testing.T) {
	c := cluster.Start(t, cluster.Options{NoCRDs: true})
	host, err := os.Hostname()
	if err != nil {
		t.Fatal(err)
	}
	const lease = "{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: outvane-bridge-%s}, spec: {holderIdentity: %s_ABCD}}\n---\n"
	c.Apply(t, fmt.Sprintf(lease+lease, "here", host, "there", "other-"+host))
	if _, err := Find(t.Context(), c.Config, "here", ""); !errors.Is(err, ErrThisHost) {
		t.Errorf("on this machine: %v", err)
	}
	if _, err := Find(t.Context(), c.Config, "there", ""); err == nil || !strings.Contains(err.Error(), "give --url") {
		t.Errorf("on another: %v", err)
	}
}
