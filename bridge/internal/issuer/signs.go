package issuer

// Signs reports whether the bridge's bundle has a signer, without which no device can join or renew.
func (i *Issuer) Signs() bool { return i.signer.Load() != nil }
