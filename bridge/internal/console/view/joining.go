package view

import "time"

// Joining lists the devices that wait for approval, and when each certificate expires.
type Joining struct {
	Status Status `json:"status"`
	// Missing says why the waiting devices are not known, as on a bridge that signs no certificates.
	Missing string `json:"missing,omitempty"`
	// Waiting has the denied ones last, and at most [PageSize].
	Waiting     []Waiting `json:"waiting"`
	MoreWaiting int       `json:"moreWaiting,omitempty"`
	// Certificates are all the known certificates, the earliest expiry first.
	Certificates []Certificate `json:"certificates"`
	Paging       Paging        `json:"paging"`
}

// Waiting is a device that has asked to join. Its serial number, board and addresses are self-reported, and not verified.
type Waiting struct {
	Name         string            `json:"name"`
	SerialNumber string            `json:"serialNumber,omitempty"`
	Board        string            `json:"board,omitempty"`
	Addresses    []string          `json:"addresses,omitempty"`
	Labels       map[string]string `json:"labels,omitempty"`
	Since        time.Time         `json:"since"`
	Denied       bool              `json:"denied,omitempty"`
}
