package server

// startMigration makes the watchers of clients' traffic. It comes before the API and the adapters, which are given them.
func (s *service) startMigration(Options) {}
