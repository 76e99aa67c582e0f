int hst_x;
