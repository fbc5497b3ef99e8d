package doctor

import "context"

func (e *exam) checkpoints(ctx context.Context) []Finding {
	if !e.hostWell || !e.cfg.Checkpoints.Enabled {
		return nil
	}
	if err := e.profile.CheckCheckpoints(ctx); err != nil {
		return one(Warning, "checkpoints.enabled is set, but nothing is saved: "+err.Error(), "install git there, or `hermes config set checkpoints.enabled false`")
	}
	return one(OK, "on", "")
}
