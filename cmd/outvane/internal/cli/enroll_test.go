package cli

import (
	"strings"
	"testing"

	"github.com/outvane/outvane/internal/dev/sandbox"
)

func TestTheFoldersCommandsInTurn(t *testing.T) {
	isolate(t)
	t.Chdir(t.TempDir())
	list := sandbox.WriteFile(t, "devices.csv", "\ufeffName;Site\r\na;oslo\r\nb;oslo\r\nc;\r\n")
	for _, step := range []struct {
		line   string
		status int
		want   string
	}{
		{"enroll a", 1, "run outvane init"},
		{"retire a", 1, "--revoke=false"},
		{"doctor", 1, "on a device give --bundle"},
		{"init", 1, "--host: give the name"},
		{"init --fleet lab --host " + sandbox.FreeAddr(t), 0, "outvane-bridge --bundle outvane-pki/lab/bridge.yaml"},
		{"init", 0, "Its keys are kept"},
		{"enroll", 1, "name a device"},
		{"enroll a --fleet default", 1, "has no fleet default, only lab"},
		{"enroll a --days -1", 1, "--days"},
		{"enroll a --valid-for 59s", 1, "from 1m to 100y"},
		{"enroll a --valid-for 36600d", 1, "from 1m to 100y"},
		{"enroll a -l site", 1, "--labels"},
		{"enroll a --key-path k", 1, "add --csr"},
		{"enroll a --csr " + list, 1, "holds no request"},
		{"enroll a", 0, "outvane-pki/lab/devices/a.yaml: valid until"},
		{"enroll a", 1, "enrolled already"},
		{"enroll -l site=lyon,tier=1 --from " + list, 0, "Left alone, as enrolled already: 1 device"},
		{"list", 0, "site=oslo,tier=1\n"},
		{"list", 0, "site=lyon,tier=1\n"},
		{"enroll --viewer a", 0, "reload"},
		{"renew", 1, "name what to renew"},
		{"renew z", 1, "see outvane list"},
		{"renew --within 30", 0, "Nothing ends within 30 days"},
		{"renew broker_lab", 0, "reload"},
		{"renew signer_lab --valid-for 500d", 0, "bridge.yaml: valid until"},
		{"list", 0, "This is from the folder alone"},
		{"token create", 1, "--out"},
		{"token create --out join.yaml --uses 0", 1, "--uses"},
		{"token create --out join.yaml --uses 2 -l site=oslo", 0, "for 2 devices"},
		{"token create --out join.yaml", 1, "is in the way"},
		{"token list -o csv", 0, ",Valid,0,2,false,"},
		{"token revoke typo", 1, "see outvane token list"},
		{"approve --deny", 1, "name the devices"},
		{"approve", 1, "the broker cannot be asked"},
		{"replace viewer_a", 1, "is no device"},
		{"__complete retire v", 0, "viewer_a\n"},
		{"retire a --reload false", 1, "may still admit what was revoked"},
		{"retire a/# --revoke=false", 1, "not a valid name"},
		{"crds", 0, "name: edgereports.outvane.dev"},
	} {
		var out strings.Builder
		if status := Run(t.Context(), strings.Fields(step.line), &out, &out); status != step.status || !strings.Contains(out.String(), step.want) {
			t.Errorf("%q: status %d and %q, want %d and %q", step.line, status, out.String(), step.status, step.want)
		}
	}
}
