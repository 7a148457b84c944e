package kube

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"
)

// watchSlack is how far from its timeout a watch may end, and count as unbroken.
const watchSlack = 5 * time.Second

var errRestored = errors.New("the cluster was restored from a backup")

// checkHistory returns nil if the cluster's history, up to a resourceVersion, is the one that the cache
// followed. A restored etcd reuses its revision numbers, and the API server resumes a watch
// from any of them without an error.
func (c *Cache[T]) checkHistory(ctx context.Context, version string) error {
	now, err := c.list(ctx, metav1.ListOptions{Limit: 1})
	if err != nil {
		return err
	}
	if head, err := meta.ListAccessor(now); err == nil && older(head.GetResourceVersion(), version) {
		return errRestored
	}

	// The store may still be taking the last watch's events.
	store := c.informer.GetStore()
	err = wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, watchSlack, true, func(context.Context) (bool, error) {
		return store.LastStoreSyncResourceVersion() == version, nil
	})
	if err != nil {
		return err
	}
	return c.compareWith(ctx, version)
}

// compareWith returns errRestored unless the cache holds just what the cluster did at a version.
func (c *Cache[T]) compareWith(ctx context.Context, version string) error {
	store, count := c.informer.GetStore(), 0
	options := metav1.ListOptions{ResourceVersion: version, ResourceVersionMatch: metav1.ResourceVersionMatchExact, Limit: c.pageSize}
	for {
		page, err := c.list(ctx, options)
		if err != nil {
			return err
		}
		err = meta.EachListItem(page, func(item runtime.Object) error {
			count++
			listed := item.(metav1.Object)
			held, found, _ := store.GetByKey(cache.MetaObjectToName(listed).String()) // a store in memory has no errors
			if !found || versionOf(held) != listed.GetResourceVersion() {
				return errRestored
			}
			return nil
		})
		if err != nil {
			return err
		}
		if options = (metav1.ListOptions{Continue: page.(metav1.ListInterface).GetContinue(), Limit: c.pageSize}); options.Continue == "" {
			break
		}
	}
	if count != len(store.ListKeys()) {
		return errRestored
	}
	return nil
}

func versionOf(stored any) string {
	if f, isForeign := stored.(*foreign); isForeign {
		return f.version
	}
	return stored.(metav1.Object).GetResourceVersion()
}

// mayResume returns nil if a broken watch can go on from a version. Any error but an outage makes the informer list again.
func (c *Cache[T]) mayResume(ctx context.Context, version string) error {
	err := c.checkHistory(ctx, version)
	if errors.Is(err, errRestored) {
		c.client.NoteRestore()
	}
	if err == nil || unavailable(err) {
		return err
	}
	return apierrors.NewResourceExpired(err.Error())
}

// detectRestore detects a restore from an object whose resourceVersion has fallen in a new list.
// It covers the case in which etcd has compacted the version that checkHistory reads.
func (c *Cache[T]) detectRestore(old, current any) {
	if older(versionOf(current), versionOf(old)) {
		c.client.NoteRestore()
	}
}

func older(version, than string) bool {
	order, err := resourceversion.CompareResourceVersion(version, than)
	return err == nil && order < 0
}

// NoteRestore tells the client's owner that the cluster has lost writes which it had confirmed.
func (c *Client) NoteRestore() {
	if c.Restored != nil {
		c.Restored()
	}
}
