package view

import "time"

// Joining is who waits for approval, and which certificates end soon.
type Joining struct {
	Status Status `json:"status"`
	// Missing says why it is not known who waits, as on a bridge that signs nothing.
	Missing string `json:"missing,omitempty"`
	// Waiting has the denied ones last, and at most [PageSize].
	Waiting     []Waiting `json:"waiting"`
	MoreWaiting int       `json:"moreWaiting,omitempty"`
	// Certificates are all that are known, the first to end first.
	Certificates []Certificate `json:"certificates"`
	Paging       Paging        `json:"paging"`
}

// Waiting is a device that has asked to join. Its serial number, board and addresses are its own word.
type Waiting struct {
	Name         string            `json:"name"`
	SerialNumber string            `json:"serialNumber,omitempty"`
	Board        string            `json:"board,omitempty"`
	Addresses    []string          `json:"addresses,omitempty"`
	Labels       map[string]string `json:"labels,omitempty"`
	Since        time.Time         `json:"since"`
	Denied       bool              `json:"denied,omitempty"`
}
