package kube

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/rs/zerolog"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/outvane/outvane/bridge/internal/metrics"
	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/dev/sandbox/cluster"
)

func TestACacheTellsAnOutageFromARestore(t *testing.T) {
	t.Parallel()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	var mu sync.Mutex
	var heard []string
	hear := func(what string) { mu.Lock(); defer mu.Unlock(); heard = append(heard, what) }
	await := func(want ...string) {
		t.Helper()
		sandbox.Eventually(t, fmt.Sprint(want), func() error {
			mu.Lock()
			defer mu.Unlock()
			if got := slices.Compact(slices.Sorted(slices.Values(heard))); !slices.Equal(got, want) {
				return fmt.Errorf("got %v", got)
			}
			heard = nil
			return nil
		})
	}

	c := cluster.Start(t, cluster.Options{NoCRDs: true})
	path := sandbox.StartProxy(t, c.Addr)
	options := Options{Restored: func() { hear("restored") }, Metrics: metrics.New(nil, zerolog.Nop()), Log: zerolog.Nop()}
	admin, err := NewClient(c.Config, options)
	must(err)
	config := rest.CopyConfig(c.Config)
	config.Host = "https://" + path.Addr
	client, err := NewClient(config, options)
	must(err)
	create := func(name string) (revision int) {
		node, err := admin.Nodes().Create(t.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"name": name}}}, metav1.CreateOptions{})
		must(err)
		revision, err = strconv.Atoi(node.ResourceVersion)
		must(err)
		return revision
	}
	fillers := 0
	advanceTo := func(revision int) {
		for fillers++; create(fmt.Sprint("filler-", fillers)) < revision; {
			fillers++
		}
	}

	nodes := NewCache(client, "nodes", client.Nodes(), &corev1.Node{}, "name in (a,b,c,foreign)")
	nodes.pageSize = 1
	nodes.Trim(Trimming[*corev1.Node]{
		Summarize: func(node *corev1.Node) (string, bool) { return "", node.Name == "foreign" },
		Expand:    func(object metav1.ObjectMeta, _ string) *corev1.Node { return &corev1.Node{ObjectMeta: object} },
	})
	nodes.OnChange(func(old, current *corev1.Node) {
		if current == nil {
			hear("lost " + old.Name)
		} else {
			hear("has " + current.Name)
		}
	})
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel()
	running.Go(func() { nodes.Run(ctx) })
	nodes.WaitSynced(ctx)
	create("foreign")
	known := create("a")
	await("has a", "has foreign")

	path.Cut()
	must(admin.Nodes().Delete(ctx, "a", metav1.DeleteOptions{}))
	path.Restore()
	await("lost a")

	// The restored cluster passes the cache's revision before the cache is back, so a watch would resume.
	backup := c.Backup(t)
	advanceTo(known + 100)
	known = create("b")
	await("has b")
	path.Cut()
	c.Restore(t, backup)
	create("c")
	advanceTo(known + 10)
	path.Restore()
	await("has c", "lost b", "restored")
}
