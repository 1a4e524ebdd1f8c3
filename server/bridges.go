package server

import "github.com/busbar-mq/busbar/protocols/bridge"

func (s *service) startBridges(o Options) (err error) {
	s.bridges, err = bridge.Start(bridge.Options{
		Provider: s.provider, Logger: o.Logger, Declared: o.Config.Bridges, Dir: o.DataDir, MaxMessageSize: o.Config.Limits.MessageSize,
		Watchers: s.recording.watchers(), Budget: s.budget, Panics: s.panics,
	})
	return err
}
