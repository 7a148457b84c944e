package objects

import (
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/outvane/outvane/bridge/internal/rules"
)

// warnIfRefused emits an Event on the object, where its owner looks, if the API server refused a write. The
// error that it returns makes the queue back off, and try again in case a schema or role is fixed.
func (c *Controller) warnIfRefused(object *unstructured.Unstructured, what string, err error) error {
	if err == nil || vanished(err) {
		return nil
	}
	if refusal := refusalOf(what, err); refusal != nil {
		c.warn(object, *refusal)
	}
	return err
}

// refusalOf returns the warning for a write that the API server refused, or nil if err may be transient.
func refusalOf(what string, err error) *rules.Warning {
	if apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsForbidden(err) ||
		apierrors.IsRequestEntityTooLargeError(err) || errors.Is(err, errNoStatus) {
		return &rules.Warning{Reason: "WriteRefused", Message: fmt.Sprintf("The API server refuses %s: %v", what, err)}
	}
	return nil
}

// vanished reports whether err says that an object or its namespace is deleted or being deleted. A 404
// that names no object does not count: it comes from an API server that does not serve the kind just now.
func vanished(err error) bool {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok && apierrors.IsNotFound(err) {
		details := status.ErrStatus.Details
		return details != nil && details.Name != "" && !apierrors.IsUnexpectedServerError(err)
	}
	return apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause)
}
