"""Instruments that their maker's or another well-kept library drives. Each imports it only when used."""
