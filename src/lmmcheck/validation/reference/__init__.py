"""The reference against which a program's fit is checked."""
