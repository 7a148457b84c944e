package uplink

// outageHeartbeats without an ack make an outage that is worth a commit.
const outageHeartbeats = 3

// holdTotals is the opposite of [Uplink.releaseTotals]. A power cut often follows the loss of the
// link, and the next run goes on from the buffered samples' totals only if the report is stored without MayLag.
func (u *Uplink) holdTotals() {
	if l := &u.live; l.answered || u.now()-l.silentSince < outageHeartbeats*u.o.Heartbeat() {
		return
	}
	for _, r := range u.reports.latest {
		if r.MayLag && !r.lags && r.hasNewNumbers {
			u.saveReport(*r, false)
			u.requestCommit()
		}
	}
}
