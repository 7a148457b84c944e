package kube

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/rs/zerolog"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// explain adds the remedy to an error from listing or creating, if the operator can fix the cause.
func explain(err error) error {
	status, _ := errors.AsType[*apierrors.StatusError](err)
	switch {
	case apierrors.IsNotFound(err) && status != nil && status.ErrStatus.Details != nil && status.ErrStatus.Details.Kind == "namespaces":
		return fmt.Errorf("%w: create it, or give another with --lease-namespace", err)
	case apierrors.IsNotFound(err):
		return fmt.Errorf("%w: if this is one of Outvane's kinds, install the CRDs with kubectl apply -f configs/crds", err)
	case apierrors.IsForbidden(err):
		return fmt.Errorf("%w: grant the bridge this, as configs/rbac.yaml does", err)
	case apierrors.IsUnauthorized(err):
		return fmt.Errorf("%w: the API server does not accept the bridge's credentials; check --kubeconfig", err)
	}
	return err
}

// ErrorLog logs a repeated failure once a minute, and the recovery once.
type ErrorLog struct {
	Log zerolog.Logger

	mu      sync.Mutex
	logged  time.Time
	failing bool
}

// Failed notes a failure. doing names the activity, such as "writing".
func (l *ErrorLog) Failed(doing string, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Since(l.logged) > time.Minute {
		l.logged, l.failing = time.Now(), true
		l.Log.Error().Str("doing", doing).Err(explain(err)).Msg("a request to the API server failed; will keep trying")
	}
}

// Worked notes a success.
func (l *ErrorLog) Worked() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.failing {
		l.failing = false
		l.Log.Info().Msg("requests to the API server work again")
	}
}
