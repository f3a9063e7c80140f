import pandas as pd
import statsmodels.formula.api as smf

file = pd.read_csv('data.csv', dtype=str, keep_default_na=False)
d = pd.DataFrame({'_all': [1] * len(file)})
d['g'] = [c or None for c in file['g']]
d['y'] = [float(c or 'nan') for c in file['y']]
d['x'] = [float(c or 'nan') for c in file['x']]

model = smf.mixedlm('y ~ 1 + x', d, groups='g')
fit = model.fit(reml=False)
print(fit.summary())
print('loglik', fit.llf, 'converged', fit.converged, 'scale', fit.scale)
print(fit.fe_params, fit.bse_fe, fit.cov_re, fit.vcomp, sep='\n')

# At the maximum: log-likelihood -74.70783456, from 14 rows
#   (Intercept): 1829.445, SE 3981.159
#   x: 1.692531, SE 0.2249709
#   covariance of (Intercept) in g: 9.509779e+07
#   residual variance: 0.5398605
