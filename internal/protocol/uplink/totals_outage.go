package uplink

// outageHeartbeats without an ack make an outage that is worth a commit.
const outageHeartbeats = 3

// saveTotalsInOutage stores the latest totals without MayLag, which undoes [Uplink.liftTotalsLimit]. A power cut often follows the loss of the
// link, and the next run goes on from the buffered samples' totals only if the report is stored without MayLag.
func (u *Uplink) saveTotalsInOutage() {
	if l := &u.live; l.answered || u.now()-l.silentSince < outageHeartbeats*u.opts.HeartbeatPeriod() {
		return
	}
	for _, r := range u.reports.latest {
		if r.MayLag && !r.totalsMayLag && r.hasNewNumbers {
			u.saveReport(*r, false)
			u.requestCommit()
		}
	}
}
