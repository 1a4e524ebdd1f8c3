package server

import (
	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/protocols/auth"
	"github.com/busbar-mq/busbar/server/config"
)

func (s *Server) newAuthority(c config.Config) *auth.Authority {
	o := authOptions(c)
	o.Lookup = s.lookUpKeys
	return auth.New(o)
}

func authOptions(c config.Config) auth.Options {
	return auth.Options{Users: c.Users, Keys: c.Keys, KeyPermissions: c.KeyPermissions}
}

func (s *Server) lookUpKeys(name string) (auth.Entity, bool) {
	v := s.service.Load()
	if v == nil {
		return auth.Entity{}, false
	}
	e, err := v.broker.Resolve(name)
	if err != nil {
		return auth.Entity{}, false
	}
	return auth.Entity{Name: e.Spec().Name, Topic: e.Spec().Kind == core.KindTopic, Keys: e.Properties().Keys}, true
}
