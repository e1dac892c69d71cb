"""What any program needs: errors, atomic files, locks and text. It knows nothing of agents."""
