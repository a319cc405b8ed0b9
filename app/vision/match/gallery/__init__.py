"""Recognising one flat object among thousands."""
