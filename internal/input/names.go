// Package input checks and bounds the names, text and times that come from
// users and devices. Like package topics, it needs only the standard library.
package input

import (
	"fmt"
	"strings"
)

func isCapital(c byte) bool       { return 'A' <= c && c <= 'Z' }
func isLowerOrDigit(c byte) bool  { return 'a' <= c && c <= 'z' || '0' <= c && c <= '9' }
func isLetterOrDigit(c byte) bool { return isCapital(c) || isLowerOrDigit(c) }

// isWord reports whether every byte of s passes letter or, except at either end, is one of marks. The
// bridge checks several names in each message, and a regular expression takes ten times as long.
func isWord(s string, letter func(byte) bool, marks string) bool {
	for i := range len(s) {
		if !letter(s[i]) && (i == 0 || i == len(s)-1 || strings.IndexByte(marks, s[i]) < 0) {
			return false
		}
	}
	return s != ""
}

// IsDNS reports whether s is a lower-case DNS name of at most limit bytes.
func IsDNS(s string, limit int) bool {
	if len(s) > limit {
		return false
	}
	for label := range strings.SplitSeq(s, ".") {
		if !isWord(label, isLowerOrDigit, "-") {
			return false
		}
	}
	return true
}

// IsKey reports whether s could be the value of a Kubernetes label.
func IsKey(s string) bool { return len(s) <= 63 && isWord(s, isLetterOrDigit, "-_.") }

// CheckName says why name cannot name a fleet or a device.
func CheckName(name string) error {
	if !IsDNS(name, 63) {
		return fmt.Errorf("%.80q is not a valid name: use at most 63 of a-z, 0-9, '-' and '.', with a letter or digit at each end", name)
	}
	return nil
}

// CheckLabel says why a device cannot claim this label.
func CheckLabel(key, value string) error {
	if !IsKey(key) || value != "" && !IsKey(value) {
		return fmt.Errorf("%.140q is not a valid label: on each side of '=' use at most 63 of a-z, A-Z, digits, '-', '_' and '.', with a letter or digit at each end", key+"="+value)
	}
	return nil
}

// CheckResourceName says why name cannot name an extended resource.
func CheckResourceName(name string) error {
	domain, key, _ := strings.Cut(name, "/")
	// Kubernetes also validates the name with "requests." before it.
	valid := IsDNS(domain, 253-len("requests.")) && IsKey(key)
	if !valid || strings.HasSuffix(domain, "kubernetes.io") || strings.HasPrefix(domain, "requests.") {
		return fmt.Errorf("%.80q is not a valid resource name: use a domain of your own and a name, as in example.com/camera", name)
	}
	return nil
}

// CheckConditionName says why name cannot be a condition's type or reason.
func CheckConditionName(name string) error {
	if len(name) > 48 || !isWord(name, isLetterOrDigit, "") || !isCapital(name[0]) {
		return fmt.Errorf("%.80q is not a valid condition name: use at most 48 letters and digits, starting with a capital, as in CameraOnline", name)
	}
	return nil
}

// CheckSource says why name cannot name the source of a report.
func CheckSource(name string) error {
	if len(name) > 253 || !isWord(name, isLetterOrDigit, "-_.") {
		return fmt.Errorf("%.80q is not a valid source: use at most 253 letters, digits, '-', '_' and '.', with a letter or digit at each end", name)
	}
	return nil
}
