//go:build browser

package browser

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/dev/sandbox/cluster"
	"github.com/outvane/outvane/internal/dev/sandbox/stack"
)

// markup would run, or break the page, if it were taken for anything but text.
const markup = `</text></svg><img src=x onerror="document.title='ran'">'"&amp;`

func newStack(t *testing.T) *stack.Stack {
	t.Helper()
	t.Parallel()
	return &stack.Stack{T: t, Fleet: "default", Broker: sandbox.StartBroker(t, sandbox.BrokerOptions{})}
}

func TestEveryLinkLeadsToAPageThatFitsAPhone(t *testing.T) {
	s := newStack(t)
	s.Cluster = cluster.Start(t, cluster.Options{})
	bridge := s.StartBridge()
	agent := s.StartAgent("lyon-1", "--labels", "site=lyon")
	s.Cluster.Apply(t, `{apiVersion: outvane.dev/v1alpha1, kind: EdgeService, spec: {config: {password: hunter2}},
  metadata: {name: camera, namespace: default, annotations: {outvane.dev/devices: lyon-1}}}`)
	agent.Do("PUT", "/v1/reports/edgeservice.outvane.dev/default/camera",
		fmt.Sprintf(`{"observedGeneration": 1, "status": {"phase": "Failed", "message": %q}, "metrics": {"fps": 24}}`, markup))

	b := newTab(t, bridge.ConsoleURL)
	b.open("/objects")
	b.shows("#list", "Failed")
	b.click(`nav a[href="/"]`)
	b.shows("#attention", "camera")
	b.click(`#attention a[href^="/objects/"]`)
	b.shows("#list", markup)
	b.shows("#terminal", " explain -n default edgeservice/camera")
	b.click("#device-lyon-1 a")
	b.shows("#assignments", markup)

	b.resize(360, 740)
	paths := []string{"/"}
	for i := 0; i < len(paths); i++ {
		b.open(paths[i])
		b.expect(`$("h1") && !$(".failure") && !$("img") && document.title.endsWith("Outvane") && !document.documentElement.outerHTML.includes("hunter2")`)
		b.expect(`document.documentElement.scrollWidth <= innerWidth`)
		for _, link := range eval[[]string](b, `$$("a:not([download])").map((a) => a.href)`) {
			u, err := url.Parse(link)
			if err != nil || !strings.HasPrefix(link, bridge.ConsoleURL+"/") {
				t.Fatalf("%s links to %s", paths[i], link)
			}
			if !slices.Contains(paths, u.Path) && !strings.HasPrefix(u.Path, "/api/") {
				paths = append(paths, u.Path)
			}
			if _, err := sandbox.Get(link); err != nil {
				t.Errorf("%s links to %s: %v", paths[i], link, err)
			}
		}
	}
	slices.Sort(paths)
	if len(paths) != 7 {
		t.Errorf("the links lead to %v, and there are seven pages", paths)
	}
	b.open("/availability")
	if csv, err := sandbox.Get(eval[string](b, `$("#csv").href`)); err != nil || !strings.Contains(csv, "lyon-1") {
		t.Errorf("the CSV is %q, %v", csv, err)
	}
}

func TestFiltersAndUpdatesKeepTheReadersPlace(t *testing.T) {
	s := newStack(t)
	b := newTab(t, s.StartBridge().ConsoleURL)
	b.open("/")
	b.shows("main", " token create")
	s.StartAgent("lyon-1", "--labels", "site=lyon")
	second := s.StartAgent("lyon-2", "--labels", "site=lyon")
	s.StartAgent("oslo-1", "--labels", "site=oslo")
	b.open("/?sort=name")
	b.lists("lyon-1", "lyon-2", "oslo-1")

	b.click(`th[aria-sort=ascending] a`)
	b.lists("oslo-1", "lyon-2", "lyon-1")
	b.click("#labels summary")
	b.click(`#labels a[href*=oslo]`)
	b.lists("oslo-1")
	b.press(kb.Escape)
	b.expect(`!$("#labels").open && document.activeElement === $("#labels summary")`)
	eval[bool](b, `history.back(); true`)
	b.lists("oslo-1", "lyon-2", "lyon-1")

	b.shortcut("/")
	b.press("lyon")
	b.lists("lyon-2", "lyon-1")
	b.resize(1280, 300)
	b.press(kb.ArrowLeft)
	eval[bool](b, `$("#labels").open = true; $("#search").scrollIntoView(); window.placed = $("#search").getBoundingClientRect().top; true`)
	if err := second.Stop(); err != nil {
		t.Fatal(err)
	}
	b.shows("#device-lyon-2", "Offline")
	b.shows("#attention", "lyon-2")
	b.expect(`document.activeElement === $("#search") && $("#search").value === "lyon" && $("#search").selectionStart === 3`)
	b.expect(`$("#labels").open && scrollY > 0 && Math.abs($("#search").getBoundingClientRect().top - placed) < 2`)

	b.open(eval[string](b, `location.pathname + location.search`))
	b.lists("lyon-2", "lyon-1")
	b.click("#total-offline")
	b.lists("lyon-2")
	b.shortcut("/")
	b.press(markup)
	b.shows("#list", "No device matches")
	b.click(".empty a")
	b.await(`$$("#list a.name").length === 3 && $("#search").value === "" && !$("img")`)
}

func TestAChartShowsAGapAndLocalTimes(t *testing.T) {
	s := newStack(t)
	b := newTab(t, s.StartBridge().ConsoleURL)
	agent := s.StartAgent("pi-7")
	agent.AwaitDrained()
	b.inZone("Asia/Kathmandu")
	b.open("/devices/pi-7?range=5m")
	b.await(`$(".plot .line")?.getAttribute("d")`)
	b.expect(`$("#updated").textContent.slice(0, 5) === new Date(Date.parse($("#updated").dateTime) + 345 * 60000).toISOString().slice(11, 16)`)

	if err := agent.Stop(); err != nil {
		t.Fatal(err)
	}
	b.shows("#stale", "Last heard")
	b.await(`!$("#readings") && $(".plot .outage") && $(".legend b").textContent === "no data"`)
	agent.Restart()
	b.await(`$(".plot .line").getAttribute("d").split("M").length > 2 && !$("#stale")`)

	eval[bool](b, `$(".chart").focus(); true`)
	b.press(kb.ArrowLeft)
	b.expect(`$(".chart .at").textContent && $(".cursor").getAttribute("visibility") === "visible"`)
	b.click(`#history a[href$="range=1h"]`)
	b.await(`location.search === "?range=1h" && $("#history [aria-current]").textContent === "1h"`)
}

func TestThePageSaysWhatItHasLost(t *testing.T) {
	s := newStack(t)
	bridge := s.StartBridge()
	s.StartAgent("pi-7")
	b := newTab(t, bridge.ConsoleURL)
	b.open("/")
	b.shows("#device-pi-7", "pi-7")
	b.shows(".updated", "Live")

	// A connection that hangs gives no error.
	bridge.Signal(syscall.SIGSTOP)
	b.shows("#lost", "lost the bridge")
	bridge.Signal(syscall.SIGCONT)
	b.shows(".updated", "Live")

	bridge.Kill()
	b.shows("#lost", "lost the bridge")
	b.expect(`!$(".updated").innerText.includes("Live") && $("#device-pi-7") && getComputedStyle($("main")).filter.includes("grayscale")`)
	bridge.Restart()
	b.shows(".updated", "Live")
	b.expect(`$("#lost").hidden && getComputedStyle($("main")).filter === "none"`)
	b.excuse("network")

	s.Broker.Kill()
	b.shows("#notices", "cannot hear the devices")
	b.expect(`!$(".updated").innerText.includes("Live") && !$("#attention .good")`)
}

func TestSigningInLeadsBackToTheSharedAddress(t *testing.T) {
	s := newStack(t)
	const token = "correct-horse-battery-staple-2026"
	bridge := s.StartBridge("--console-token-file", sandbox.WriteFile(t, "token", token), "--history=false")
	s.StartAgent("pi-7").AwaitDrained()
	b := newTab(t, bridge.ConsoleURL)
	b.open("/devices/pi-7?range=1h")
	b.await(`document.activeElement === $("#token") && getComputedStyle($("form")).display === "grid"`)
	b.press("wrong" + kb.Enter)
	b.shows("[role=alert]", "not the console's token")
	b.await(`document.activeElement === $("#token")`)
	b.press(token + kb.Enter)
	b.shows("#history", "--history=false")
	b.expect(`location.pathname + location.search === "/devices/pi-7?range=1h"`)
	b.excuse("network")

	// As from another tab. The open page must not stay as it is.
	eval[bool](b, `fetch("/signout", {method: "POST"}); true`)
	b.shows("h1", "Sign in")
	b.press(token + kb.Enter)
	b.shows("h1", "pi-7")
	b.click("footer button")
	b.shows("h1", "Sign in")
}

// Every other test relies on this for the policy.
func TestAnInlineStyleIsRefusedAndNoticed(t *testing.T) {
	b := newTab(t, newStack(t).StartBridge().ConsoleURL)
	b.open("/")
	b.expect(`(document.body.setAttribute("style", "display: none"), document.body.checkVisibility())`)
	sandbox.Eventually(t, "the breach is logged", func() error {
		if b.excuse("security") == 0 {
			return errors.New("it is not")
		}
		return nil
	})
}
