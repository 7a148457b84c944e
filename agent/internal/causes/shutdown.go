package causes

import (
	"context"
	"os/exec"
	"strings"
	"time"
)

// ShuttingDown reports whether the init system is taking the machine down, and not just the agent.
func (h Host) ShuttingDown() bool {
	if level := text(h.Root, "run/openrc/softlevel"); level == "shutdown" || level == "reboot" {
		return true
	}
	// systemd writes this early in a shutdown. It is all that an agent in a container can see.
	if strings.HasPrefix(text(h.Root, "run/nologin"), "System is going down") {
		return true
	}
	if h.Root != "/" || !exists("/run/systemd/system") {
		return false
	}
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Second)
	defer cancel()
	state, _ := exec.CommandContext(ctx, "systemctl", "is-system-running").Output() // it fails for every state but running
	return strings.TrimSpace(string(state)) == "stopping"
}
