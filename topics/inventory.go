package topics

import "cmp"

// Inventory describes a device's hardware and operating system.
type Inventory struct {
	Hostname                string    `json:"hostname,omitempty"`
	OperatingSystem         string    `json:"operatingSystem,omitempty"` // as in GOOS: linux
	OSImage                 string    `json:"osImage,omitempty"`         // Debian GNU/Linux 12 (bookworm)
	KernelVersion           string    `json:"kernelVersion,omitempty"`
	Architecture            string    `json:"architecture,omitempty"` // as in GOARCH: amd64, arm64, arm
	Board                   string    `json:"board,omitempty"`
	CPUModel                string    `json:"cpuModel,omitempty"`
	LogicalCores            int64     `json:"logicalCores,omitempty"`
	MemoryBytes             int64     `json:"memoryBytes,omitempty"`
	BootID                  string    `json:"bootId,omitempty"`
	ContainerRuntimeVersion string    `json:"containerRuntimeVersion,omitempty"`
	InternalIP              string    `json:"internalIp,omitempty"`
	Addresses               []string  `json:"addresses,omitempty"` // without loopback and link-local ones
	GPUs                    []GPUInfo `json:"gpus,omitempty"`

	SerialNumber  string          `json:"serialNumber,omitempty"`  // from the manufacturer; it need not be unique
	Firmware      string          `json:"firmware,omitempty"`      // the version of the BIOS or the boot loader
	LinkInterface string          `json:"linkInterface,omitempty"` // the one that carries the connection to the broker
	Interfaces    []InterfaceInfo `json:"interfaces,omitempty"`
	Disks         []DiskInfo      `json:"disks,omitempty"`
	Modems        []ModemInfo     `json:"modems,omitempty"`
	Packages      []PackageInfo   `json:"packages,omitempty"` // those that the agent's config names
}

// InterfaceInfo describes one physical network interface.
type InterfaceInfo struct {
	Name string `json:"name"`
	MAC  string `json:"mac,omitempty"`
}

// DiskInfo describes one physical disk.
type DiskInfo struct {
	Name         string `json:"name"`
	Model        string `json:"model,omitempty"`
	SerialNumber string `json:"serialNumber,omitempty"`
	Firmware     string `json:"firmware,omitempty"`
	SizeBytes    int64  `json:"sizeBytes,omitempty"`
}

// ModemInfo describes one cellular modem.
type ModemInfo struct {
	Name     string `json:"name"` // its network interface, or else its control port
	Model    string `json:"model,omitempty"`
	Firmware string `json:"firmware,omitempty"`
	IMEI     string `json:"imei,omitempty"`
}

// PackageInfo is one package of the system's package manager.
type PackageInfo struct {
	Name    string `json:"name"`
	Version string `json:"version,omitempty"` // absent if it is not installed
}

// GPUInfo describes one GPU.
type GPUInfo struct {
	UUID          string `json:"uuid"`
	Model         string `json:"model,omitempty"`
	DriverVersion string `json:"driverVersion,omitempty"`
	// MemoryBytes is absent where the GPU shares the system's memory, so that this memory is not counted twice.
	MemoryBytes  int64 `json:"memoryBytes,omitempty"`
	SharedMemory bool  `json:"sharedMemory,omitempty"`
	// Fault says why a GPU that should be there does not answer.
	Fault string `json:"fault,omitempty"`
}

func (inv Inventory) validate() error {
	err := cmp.Or(
		checkItems("inventory", len(inv.Addresses), len(inv.GPUs), len(inv.Interfaces), len(inv.Disks), len(inv.Modems), len(inv.Packages)),
		checkText("inventory", inv.Hostname, inv.OperatingSystem, inv.OSImage, inv.KernelVersion, inv.Architecture, inv.Board, inv.CPUModel,
			inv.BootID, inv.ContainerRuntimeVersion, inv.InternalIP, inv.SerialNumber, inv.Firmware, inv.LinkInterface),
		checkText("inventory.addresses", inv.Addresses...),
	)
	for _, gpu := range inv.GPUs {
		err = cmp.Or(err, checkText("inventory.gpus", gpu.UUID, gpu.Model, gpu.DriverVersion, gpu.Fault), in("inventory.gpus", checkAmounts(gpu.MemoryBytes)))
	}
	for _, nic := range inv.Interfaces {
		err = cmp.Or(err, checkText("inventory.interfaces", nic.Name, nic.MAC))
	}
	for _, disk := range inv.Disks {
		err = cmp.Or(err, checkText("inventory.disks", disk.Name, disk.Model, disk.SerialNumber, disk.Firmware), in("inventory.disks", checkAmounts(disk.SizeBytes)))
	}
	for _, modem := range inv.Modems {
		err = cmp.Or(err, checkText("inventory.modems", modem.Name, modem.Model, modem.Firmware, modem.IMEI))
	}
	for _, p := range inv.Packages {
		err = cmp.Or(err, checkText("inventory.packages", p.Name, p.Version))
	}
	return err
}
