//go:build browser

package browser

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/outvane/outvane/internal/dev/sandbox"
)

// TestScreenshot writes the README's picture. `make screenshot` builds the demo, and runs it.
func TestScreenshot(t *testing.T) {
	root := sandbox.Root(t)
	// The demo builds the programs, so it needs our environment.
	demo := sandbox.Command{Path: filepath.Join(root, ".tools/build/demo"), Dir: root, Env: os.Environ()}.Start(t)
	address := regexp.MustCompile(`http://127\.0\.0\.1:\d+/\n`)
	// Its tour takes longer than sandbox.Eventually waits. The test's timeout bounds this.
	for ; !address.MatchString(demo.Log()); time.Sleep(time.Second) {
		if !demo.Running() {
			t.Fatal("the demo has ended")
		}
	}
	found := address.FindString(demo.Log())
	b := newTab(t, found[:len(found)-2])
	b.open("/")
	b.shows("#attention", "Needs attention")
	b.shows(".updated", "Live")
	// It ends with a whole row.
	b.resize(1400, eval[int64](b, `Math.round($$("#list tbody tr")[7].getBoundingClientRect().bottom)`))
	if err := os.WriteFile(filepath.Join(root, "docs/images/console.png"), run(b, chromedp.CaptureScreenshot()), 0o644); err != nil {
		t.Fatal(err)
	}
	if err := demo.Stop(); err != nil {
		t.Error(err)
	}
}
