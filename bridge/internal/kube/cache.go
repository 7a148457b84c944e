package kube

import (
	"context"
	"errors"
	"iter"
	"net/url"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"
)

// Source is the part of a typed or dynamic client that a [Cache] reads.
type Source[L runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (L, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// Cache mirrors one resource. Its objects are shared: copy before changing one.
type Cache[T Object] struct {
	client   *Client
	list     func(context.Context, metav1.ListOptions) (runtime.Object, error)
	informer cache.SharedIndexInformer
	synced   []cache.InformerSynced
	trimming Trimming[T]
	// pageSize limits the lists of compareWith, so that it never holds a second copy of all that is cached.
	pageSize int64
}

// NewCache mirrors the objects that match a label selector. The example gives their type.
func NewCache[T Object, L runtime.Object](c *Client, resource string, source Source[L], example T, selector string) *Cache[T] {
	errorLog := &ErrorLog{Log: c.Log.With().Str("resource", resource).Logger()}
	mirror := &Cache[T]{client: c, pageSize: 500, list: func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) {
		o.LabelSelector = selector
		return source.List(ctx, o)
	}}
	// watchEnds is when the last watch was to time out. It is zero after a list.
	var watchEnds time.Time
	informer := cache.NewSharedIndexInformer(&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) {
			// Always list the newest version. By default an informer lets a lagging API server answer its
			// first list, and later asks for a version that a restored API server has yet to reach.
			o.ResourceVersion, watchEnds = "", time.Time{}
			page, err := retry(ctx, errorLog, func() (runtime.Object, error) { return mirror.list(ctx, o) }, func(err error) bool {
				return unavailable(err) || apierrors.IsNotFound(err) || apierrors.IsForbidden(err)
			})
			if err != nil {
				return nil, err
			}
			// Compact each page here, since the informer collects every page before it transforms any.
			return page, meta.EachListItem(page, func(item runtime.Object) error {
				mirror.compact(item.(T))
				return nil
			})
		},
		WatchFuncWithContext: func(ctx context.Context, o metav1.ListOptions) (watch.Interface, error) {
			o.LabelSelector = selector
			if o.SendInitialEvents != nil { // a list, streamed
				o.ResourceVersion, watchEnds = "", time.Time{}
			}
			watcher, err := retry(ctx, errorLog, func() (watch.Interface, error) {
				if !watchEnds.IsZero() && time.Since(watchEnds).Abs() > watchSlack {
					if err := mirror.mayResume(ctx, o.ResourceVersion); err != nil {
						return nil, err
					}
				}
				return source.Watch(ctx, o)
			}, unavailable)
			if err == nil {
				watchEnds = time.Now().Add(time.Duration(ptr.Deref(o.TimeoutSeconds, 0)) * time.Second)
				errorLog.Worked()
			}
			return watcher, err
		},
	}, example, 0, nil)
	// These fail only on an informer that has started.
	_ = informer.SetWatchErrorHandlerWithContext(func(ctx context.Context, _ *cache.Reflector, err error) {
		if ctx.Err() == nil && !apierrors.IsResourceExpired(err) {
			errorLog.Failed("watching", err)
		}
	})
	_ = informer.SetTransform(mirror.toStored)
	_, _ = informer.AddEventHandler(cache.ResourceEventHandlerFuncs{UpdateFunc: mirror.detectRestore}) // it fails only on one that has stopped
	mirror.informer, mirror.synced = informer, []cache.InformerSynced{informer.HasSynced}
	return mirror
}

// retry tries again at a steady pace while waitOut is true of the error. The informer's
// own backoff grows to a minute, and cancelling ctx cannot always cut it short.
func retry[R any](ctx context.Context, errorLog *ErrorLog, try func() (R, error), waitOut func(error) bool) (R, error) {
	for {
		result, err := try()
		if err == nil || !waitOut(err) {
			return result, err
		}
		if ctx.Err() == nil {
			errorLog.Failed("watching", err)
		}
		select {
		case <-ctx.Done():
			return result, ctx.Err() // returning err would start the informer's backoff
		case <-time.After(wait.Jitter(time.Second, 1)):
		}
	}
}

// unavailable reports whether err is a transport error or a 429, whose Retry-After the client has already obeyed.
func unavailable(err error) bool {
	_, transportFailed := errors.AsType[*url.Error](err)
	return transportFailed || apierrors.IsTooManyRequests(err)
}

// OnChange calls changed for each change. old is nil for a new object. current is nil for an object that
// is gone, which after a restore need not mean that it was deleted. Call OnChange before [Cache.Run].
func (c *Cache[T]) OnChange(changed func(old, current T)) {
	registration, err := c.informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: func(current any) { changed(c.fromStored(nil), c.fromStored(current)) },
		UpdateFunc: func(old, current any) {
			if !sameForeign(old, current) {
				changed(c.fromStored(old), c.fromStored(current))
			}
		},
		DeleteFunc: func(old any) {
			if tombstone, ok := old.(cache.DeletedFinalStateUnknown); ok {
				old = tombstone.Obj
			}
			changed(c.fromStored(old), c.fromStored(nil))
		},
	})
	if err == nil { // it fails only on an informer that has stopped
		c.synced = append(c.synced, registration.HasSynced)
	}
}

// Run keeps the cache current until ctx ends.
func (c *Cache[T]) Run(ctx context.Context) { c.informer.RunWithContext(ctx) }

// WaitSynced waits until the first list has reached every handler. It returns false if ctx ends first.
func (c *Cache[T]) WaitSynced(ctx context.Context) bool {
	return cache.WaitForCacheSync(ctx.Done(), c.synced...)
}

// Get returns the object whose key is namespace/name, or name alone; or nil.
func (c *Cache[T]) Get(key string) T {
	object, _, _ := c.informer.GetStore().GetByKey(key) // a store in memory has no errors
	return c.fromStored(object)
}

// All yields the objects in no order. It leaves out those that [Trimming.Summarize] calls foreign.
func (c *Cache[T]) All() iter.Seq[T] {
	return func(yield func(T) bool) {
		for _, object := range c.informer.GetStore().List() {
			if typed, ok := object.(T); ok && !yield(typed) {
				return
			}
		}
	}
}
