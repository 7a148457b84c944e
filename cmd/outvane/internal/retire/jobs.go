package retire

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/util/retry"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/internal/kinds"
	"github.com/outvane/outvane/internal/kinds/placement"
	"github.com/outvane/outvane/topics"
)

// skipInJobs lets the Jobs that wait for the devices go on without them. Deleting
// the EdgeDevice is not enough, since the bridge assumes that it may have been lost by accident.
func (r Retirement) skipInJobs(ctx context.Context, client dynamic.Interface) error {
	list, err := client.Resource(v1alpha1.GroupVersion.WithResource("edgereports")).Namespace(metav1.NamespaceDefault).
		List(ctx, metav1.ListOptions{LabelSelector: v1alpha1.AssignmentLabel + "," + v1alpha1.FleetLabel + "=" + r.Fleet})
	var records v1alpha1.EdgeReportList
	if err == nil {
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(list.UnstructuredContent(), &records)
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("looking for Jobs that wait for the device: %w: run retire again, or add --kubernetes=false", err)
	}
	for _, record := range records.Items {
		ref, err := topics.ParseObjectRef(record.Spec.Object)
		if err != nil || ref.Kind != kinds.Job.Name() || record.Spec.Assignment == nil {
			continue
		}
		names := slices.DeleteFunc(r.devices(), func(name string) bool { return !slices.Contains(record.Spec.Assignment.Devices, name) })
		if len(names) == 0 {
			continue
		}
		err = retry.RetryOnConflict(retry.DefaultBackoff, func() error { return r.skipIn(ctx, client, ref, record.Spec.UID, names) })
		if err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("setting %s on the Job %s/%s: %w: run retire again", v1alpha1.SkipAnnotation, ref.Namespace, ref.Name, err)
		}
	}
	return nil
}

func (r Retirement) skipIn(ctx context.Context, client dynamic.Interface, ref topics.ObjectRef, uid types.UID, names []string) error {
	jobs := client.Resource(batchv1.SchemeGroupVersion.WithResource("jobs")).Namespace(ref.Namespace)
	object, err := jobs.Get(ctx, ref.Name, metav1.GetOptions{})
	var job batchv1.Job
	if err == nil {
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &job)
	}
	if err != nil || job.UID != uid || slices.ContainsFunc(job.Status.Conditions, endsJob) {
		return err
	}
	skipped := append(placement.Split(job.Annotations[v1alpha1.SkipAnnotation]), names...)
	slices.Sort(skipped)
	patch, _ := json.Marshal(metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{
		ResourceVersion: job.ResourceVersion,
		Annotations:     map[string]string{v1alpha1.SkipAnnotation: strings.Join(slices.Compact(skipped), ",")},
	}})
	if _, err := jobs.Patch(ctx, ref.Name, types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
		return err
	}
	r.Print(fmt.Sprintf("The Job %s/%s goes on without %s.", ref.Namespace, ref.Name, strings.Join(names, ", ")))
	return nil
}

func endsJob(c batchv1.JobCondition) bool {
	return (c.Type == batchv1.JobComplete || c.Type == batchv1.JobFailed) && c.Status == "True"
}
