import pandas as pd
import statsmodels.formula.api as smf

file = pd.read_csv('data.csv', dtype=str, keep_default_na=False)
d = pd.DataFrame({'_all': [1] * len(file)})
d['g'] = [c or None for c in file['g']]
d['k'] = [c or None for c in file['k']]
d['y'] = [float(c or 'nan') for c in file['y']]
d['x'] = [float(c or 'nan') for c in file['x']]

model = smf.mixedlm('y ~ 0 + x', d, groups='_all', re_formula='0', vc_formula={'vc0': '0 + C(g)', 'vc1': '0 + C(k)'}, missing='drop')
fit = model.fit(reml=True)
print(fit.summary())
print('loglik', fit.llf, 'converged', fit.converged, 'scale', fit.scale)
print(fit.fe_params, fit.bse_fe, fit.cov_re, fit.vcomp, sep='\n')

# At the maximum: log-likelihood -93.66662271, from 61 rows
#   x: 0.4705829, SE 0.1480614
#   covariance of (Intercept) in g: 0.05168712
#   covariance of (Intercept) in k: 0.09810137
#   residual variance: 1.127621
