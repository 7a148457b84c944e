package cli

import (
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func TestEveryDurationTakesDaysAndAFolderMayBeAtHome(t *testing.T) {
	t.Setenv("HOME", "/home/pi")
	t.Setenv("OUTVANE_DIR", "~/pki")
	if list, _, _ := newRoot().Find([]string{"list"}); list.Flag("dir").Value.String() != "/home/pi/pki" {
		t.Errorf("OUTVANE_DIR gave %s", list.Flag("dir").Value)
	}
	checked := 0
	var check func(*cobra.Command)
	check = func(cmd *cobra.Command) {
		cmd.Flags().VisitAll(func(f *pflag.Flag) {
			typed, want := "~/a", "/home/pi/a"
			switch {
			case f.Value.Type() == "duration":
				typed, want = "30d", "720h0m0s"
			case f.Name == "key-path":
				want = typed
			case f.Name != "dir" && f.Name != "csr" && f.Name != "socket":
				return
			}
			if checked++; f.Value.Set(typed) != nil || f.Value.String() != want && f.Value.String() != "30d" {
				t.Errorf("%s --%s=%s gave %s", cmd.CommandPath(), f.Name, typed, f.Value)
			}
		})
		for _, below := range cmd.Commands() {
			check(below)
		}
	}
	if check(newRoot()); checked < 10 {
		t.Errorf("only %d flags were checked", checked)
	}
}
