package v1alpha1_test

import (
	"fmt"
	"log"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"

	"github.com/outvane/outvane/api/v1alpha1"
)

// A scheme with these kinds also serves client-go and controller-runtime.
func ExampleAddToScheme() {
	scheme := runtime.NewScheme()
	if err := v1alpha1.AddToScheme(scheme); err != nil {
		log.Fatal(err)
	}
	object, _, err := serializer.NewCodecFactory(scheme).UniversalDeserializer().Decode([]byte(`
apiVersion: outvane.dev/v1alpha1
kind: EdgeGroup
metadata: {name: lyon}
status: {devices: 12, ready: 11}`), nil, nil)
	if err != nil {
		log.Fatal(err)
	}
	if group, ok := object.(*v1alpha1.EdgeGroup); ok && group.Status != nil {
		fmt.Printf("%s: %d of %d ready\n", group.Name, group.Status.Ready, group.Status.Devices)
	}
	// Output: lyon: 11 of 12 ready
}
