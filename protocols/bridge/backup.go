package bridge

// Files returns what a backup must hold of bridges, by its name in the data folder. It has their secrets.
func (m *Manager) Files() map[string][]byte {
	m.changing.Lock()
	defer m.changing.Unlock()
	return map[string][]byte{storeName: m.stored.encode()}
}
