// Package mosquitto is the broker's production configuration, as outvane init writes it.
package mosquitto

import (
	"bytes"
	"embed"
	"regexp"
	"text/template"
)

//go:embed *.tmpl
var templates embed.FS

// Config fills in mosquitto.conf.
type Config struct {
	Fleets []Listener
}

// Listener is one fleet's ports.
type Listener struct {
	Name string
	Port int
	// DevicePort is zero in a fleet that init has given no signer yet.
	DevicePort int
	// Bind is the one address to listen on, or empty for all.
	Bind string
	// Dir starts each path. It is empty, or ends with a slash.
	Dir string
}

// Render returns the file.
func (c Config) Render() ([]byte, error) { return render("mosquitto.conf.tmpl", c) }

// ACL fills in one fleet's acl_file. A device needs an entry only if its name has a dot.
type ACL struct {
	Fleet   string
	Users   []User
	Dotted  []Dotted
	Retired []string
	// Joining lets devices ask for certificates.
	Joining bool
	// DevicePort makes it the ACL of that port, where only devices and join files have rights.
	DevicePort bool
}

// Dotted is a device with a dot in its name. Home Assistant allows none in a topic, so its Node has underscores.
type Dotted struct{ Name, Node string }

// User is any login but a device's.
type User struct{ Name, Role string }

// Render returns the file.
func (a ACL) Render() ([]byte, error) { return render("acl.tmpl", a) }

// denial matches only names that outvane gives out, since each name is used in a path in the operator's folder.
const denial = `(?m)^user ((?:bridge_|operator_|viewer_)?[a-z0-9][-.a-z0-9]*)\s+topic deny #\s*?$`

// Denied returns the retired names in a file that [ACL.Render] has made.
func Denied(acl []byte) (names []string) {
	for _, match := range regexp.MustCompile(denial).FindAllSubmatch(acl, -1) {
		names = append(names, string(match[1]))
	}
	return names
}

func render[T Config | ACL](name string, data T) ([]byte, error) {
	t, err := template.ParseFS(templates, name)
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	err = t.Execute(&out, data)
	return out.Bytes(), err
}
