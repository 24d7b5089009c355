"""Carries out the plans for KFServices."""
