package topics

// Inventory says what a device is.
type Inventory struct {
	Hostname                string    `json:"hostname,omitempty"`
	OperatingSystem         string    `json:"operatingSystem,omitempty"` // as Go spells it: linux
	OSImage                 string    `json:"osImage,omitempty"`         // Debian GNU/Linux 12 (bookworm)
	KernelVersion           string    `json:"kernelVersion,omitempty"`
	Architecture            string    `json:"architecture,omitempty"` // as Go spells it: amd64, arm64, arm
	Board                   string    `json:"board,omitempty"`
	CPUModel                string    `json:"cpuModel,omitempty"`
	LogicalCores            int64     `json:"logicalCores,omitempty"`
	MemoryBytes             int64     `json:"memoryBytes,omitempty"`
	BootID                  string    `json:"bootId,omitempty"`
	ContainerRuntimeVersion string    `json:"containerRuntimeVersion,omitempty"`
	InternalIP              string    `json:"internalIp,omitempty"`
	Addresses               []string  `json:"addresses,omitempty"` // without loopback and link-local ones
	GPUs                    []GPUInfo `json:"gpus,omitempty"`
}

// GPUInfo says what one GPU is.
type GPUInfo struct {
	UUID          string `json:"uuid"`
	Model         string `json:"model,omitempty"`
	DriverVersion string `json:"driverVersion,omitempty"`
	// MemoryBytes is absent where the GPU shares the system's memory, so that it counts once.
	MemoryBytes  int64 `json:"memoryBytes,omitempty"`
	SharedMemory bool  `json:"sharedMemory,omitempty"`
	// Fault says why a GPU that should be there does not answer.
	Fault string `json:"fault,omitempty"`
}
