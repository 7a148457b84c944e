package uplink

// Commit puts all that is pending on the disk, without waiting for the commit interval.
func (u *Uplink) Commit() {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.commit()
}
