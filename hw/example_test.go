package hw_test

import (
	"context"
	"fmt"
	"time"

	"github.com/outvane/outvane/hw"
)

func Example() {
	reader := hw.New(hw.Options{Mounts: []string{"/"}, NVMLHelper: "off", Timeout: time.Minute})
	defer reader.Close()

	// Rates, such as the CPU's, come with the second Read. What a device lacks is nil.
	readings := reader.Read(context.Background())
	if memory := readings.Memory; memory != nil {
		fmt.Println("memory is in use:", memory.AvailableBytes < memory.TotalBytes)
	}
	fmt.Println("system:", reader.Inventory(context.Background()).OperatingSystem)
	// Output:
	// memory is in use: true
	// system: linux
}
