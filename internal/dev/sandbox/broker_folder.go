package sandbox

import "path/filepath"

// StartBrokerFrom runs mosquitto from a folder that `outvane init --host addr` has made, as an install does.
func StartBrokerFrom(t T, folder, addr string) *Broker {
	t.Helper()
	dir := filepath.Join(folder, "broker")
	// Run by root, it would change user, and then not die with us.
	config := WriteFile(t, "mosquitto.conf", "user root\ninclude_dir "+dir+"\n")
	b := &Broker{Addr: addr, URL: "mqtts://" + addr}
	b.Process = Command{Path: Tool(t, "mosquitto"), Args: []string{"-c", config}, Dir: dir}.Start(t)
	b.AwaitLog(" running")
	return b
}
